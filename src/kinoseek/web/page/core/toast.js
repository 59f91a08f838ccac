// A brief message at the foot of the window, and the list of what can be undone.
import { button, byId, make, signButton, topDialog } from "./dom.js";

const SHOWN_MS = 8000;
const toast = byId("toast", HTMLElement);
/** @type {(() => Promise<unknown>)[]} */
const undoable = [];
let timer = 0;

/**
 * @param {string} text
 * @param {() => Promise<unknown>} [undo]
 */
export function announce(text, undo) {
  if (undo) undoable.push(undo);
  toast.replaceChildren(make("span", {}, text));
  if (undo) toast.append(button("Undo", undoLast));
  toast.append(signButton("✕", "Dismiss", hide));
  moveToTop();
  toast.hidden = false;
  clearTimeout(timer);
  timer = setTimeout(hide, SHOWN_MS);
}

export async function undoLast() {
  const undo = undoable.pop();
  if (!undo) return announce("There is nothing to undo.");
  hide();
  await undo();
}

function hide() {
  toast.hidden = true;
}

/** Whatever lies outside an open dialog cannot be clicked. */
function moveToTop() {
  const host = topDialog() ?? document.body;
  if (toast.parentElement !== host) host.append(toast);
}

document.addEventListener("close", moveToTop, true);
