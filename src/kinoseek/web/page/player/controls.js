// The player's buttons, keys and read-outs.
import { byId, isTyping, runShortcut, setText, topDialog } from "../core/dom.js";
import { announce } from "../core/toast.js";
import { video } from "./screen.js";
import { shotAt, toggleSnapping, zoom, zoomToFile, zoomToSpan } from "./strip.js";
import { parseTime, ROUNDING, timecodeAt } from "./timecode.js";

/** @import { Deck } from "./deck.js" */

const dialog = byId("player", HTMLDialogElement);
const volume = byId("volume", HTMLInputElement);
const edgeFields = { start: byId("in-field", HTMLInputElement), end: byId("out-field", HTMLInputElement) };
/** @type {Edge[]} */
const EDGES = ["start", "end"];
let isKHeld = false;

/**
 * @param {() => Deck | null} openDeck
 * @param {Record<string, () => unknown>} momentActions By key. They also work for a photo, which has no deck.
 */
export function startControls(openDeck, momentActions) {
  const actions = () => {
    const deck = openDeck();
    return { ...momentActions, f: toggleFullScreen, ...(deck && deckActions(deck)) };
  };
  // On the document, as focus leaves the dialog whenever the button that had it goes.
  document.addEventListener("keydown", (event) => {
    if (topDialog() !== dialog) return;
    if (event.key.toLowerCase() === "k" && !isTyping(event)) isKHeld = true;
    runShortcut(event, actions());
  });
  addEventListener("keyup", releaseK);
  addEventListener("blur", releaseK);
  for (const control of dialog.querySelectorAll("[data-key]")) {
    if (!(control instanceof HTMLElement)) continue;
    control.addEventListener("click", (event) => {
      if (event.detail) dialog.focus(); // after a click, Space should play, not press the button again
      /** @type {Record<string, () => unknown>} */ (actions())[control.dataset.key ?? ""]?.();
    });
  }
  for (const edge of EDGES) edgeFields[edge].addEventListener("change", () => markTyped(openDeck(), edge));
  startVolume();
}

/**
 * Call this for every frame that the page draws.
 * @param {Deck} deck
 */
export function drawControls(deck) {
  const { counter, kind } = deck.file;
  const { speed } = deck.screen;
  const play = byId("play", HTMLButtonElement);
  setText(play, speed ? "Pause" : "Play");
  play.disabled = deck.file.offline;
  setText(byId("timecode", HTMLElement), timecodeAt(counter, Math.min(deck.time, deck.file.duration - 2 * ROUNDING)));
  const frame = deck.parked && kind === "video" ? `frame ${deck.parked.number}` : "";
  setText(byId("frame-number", HTMLElement), speed && speed !== 1 ? `${speed}×` : frame);
  setText(byId("span-length", HTMLElement), `${(deck.span.end - deck.span.start).toFixed(2)} s`);
  const times = { start: deck.span.start, end: deck.lastFrameStart };
  for (const edge of EDGES) {
    if (document.activeElement !== edgeFields[edge]) edgeFields[edge].value = timecodeAt(counter, times[edge]);
  }
}

/** @param {Deck} deck */
function deckActions(deck) {
  return {
    space: () => deck.toggle(),
    "shift+space": () => deck.playInToOut(),
    j: () => (isKHeld ? deck.step(-1) : deck.shuttle(-1)),
    k: () => deck.pause(),
    l: () => (isKHeld ? deck.step(1) : deck.shuttle(1)),
    ",": () => deck.step(-1),
    ".": () => deck.step(1),
    arrowleft: () => deck.step(-1),
    arrowright: () => deck.step(1),
    "shift+arrowleft": () => deck.jump((time) => time - 1),
    "shift+arrowright": () => deck.jump((time) => time + 1),
    arrowup: () => deck.jump((time) => shotAt(time - (deck.parked ? 2 * ROUNDING : 0.5)).start),
    arrowdown: () => deck.jump((time) => shotAt(time + 2 * ROUNDING).end),
    home: () => deck.jump(() => 0),
    end: () => deck.jump(() => deck.file.duration),
    i: () => deck.mark("start"),
    o: () => deck.mark("end"),
    "shift+i": () => deck.goToIn(),
    "shift+o": () => deck.goToOut(),
    x: () => deck.settled().then(() => deck.markSpan(shotAt(deck.time + 2 * ROUNDING))),
    "+": () => zoom(2),
    "=": () => zoom(2),
    "-": () => zoom(1 / 2),
    z: zoomToSpan,
    "shift+z": zoomToFile,
    n: toggleSnapping,
  };
}

/** @param {Event} event */
function releaseK(event) {
  if (!(event instanceof KeyboardEvent) || event.key.toLowerCase() === "k") isKHeld = false;
}

/**
 * @param {Deck | null} deck
 * @param {Edge} edge
 */
function markTyped(deck, edge) {
  if (!deck) return;
  const time = parseTime(deck.file.counter, edgeFields[edge].value);
  if (time === null) announce("Type a timecode such as 01:00:08:12, or a time such as 1:08 or 68.5.");
  else if (time > deck.file.duration + ROUNDING) announce("That time is not in this file.");
  else deck.mark(edge, time);
  if (document.activeElement === edgeFields[edge]) dialog.focus();
}

function toggleFullScreen() {
  return document.fullscreenElement ? document.exitFullscreen() : byId("stage", HTMLElement).requestFullscreen?.();
}

function startVolume() {
  volume.value = localStorage.getItem("volume") ?? "1";
  video.volume = volume.valueAsNumber;
  volume.addEventListener("input", () => {
    video.volume = volume.valueAsNumber;
    localStorage.setItem("volume", volume.value);
  });
  volume.addEventListener("pointerup", () => dialog.focus());
}
