// What all dialogs share, and a small one that asks a question.
import { byId } from "./dom.js";

const dialog = byId("question", HTMLDialogElement);
const field = byId("question-field", HTMLInputElement);

/**
 * Gives what was typed, or null if the user backed out. Without `answer`, there is nothing to type.
 * @param {{title: string, action: string, text?: string, answer?: string}} question
 * @returns {Promise<string | null>}
 */
export function ask({ title, action, text = "", answer }) {
  byId("question-title", HTMLElement).textContent = title;
  byId("question-text", HTMLElement).textContent = text;
  byId("question-yes", HTMLElement).textContent = action;
  field.hidden = answer === undefined;
  field.required = !field.hidden;
  field.value = answer ?? "";
  dialog.returnValue = "";
  dialog.showModal();
  if (!field.hidden) field.select();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes" ? field.value.trim() : null);
  });
}

export function startDialogs() {
  for (const each of document.querySelectorAll("dialog")) {
    for (const close of each.querySelectorAll(".close")) close.addEventListener("click", () => each.close());
    each.addEventListener("pointerdown", (event) => {
      if (event.target === each && isOutside(event, each)) each.close();
    });
  }
}

/**
 * @param {PointerEvent} event
 * @param {Element} element
 */
function isOutside(event, element) {
  const { left, right, top, bottom } = element.getBoundingClientRect();
  return event.clientX < left || event.clientX > right || event.clientY < top || event.clientY > bottom;
}
