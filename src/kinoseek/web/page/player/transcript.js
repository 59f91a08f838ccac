// What is said, beside the player. A click on a word goes there, and marked text becomes In and Out.
import { button, byId, make } from "../core/dom.js";
import { clock, indexAt } from "../core/format.js";

/** @import { Deck } from "./deck.js" */

const HANDS_OFF_MS = 4000; // after the user has scrolled, before the transcript follows the playhead again
const panel = byId("transcript", HTMLElement);

/** @type {Deck | null} */
let deck = null;
/** @type {{start: number, end: number, element: HTMLElement}[]} */
let words = [];
/** @type {HTMLElement | undefined} */
let current;
let touchedAt = Number.NEGATIVE_INFINITY;

/**
 * @param {Deck | null} opened
 * @param {Line[]} lines
 */
export function showTranscript(opened, lines) {
  deck = opened;
  words = [];
  touchedAt = Number.NEGATIVE_INFINITY;
  panel.replaceChildren();
  for (const line of lines) panel.append(lineElement(line));
  words.sort((a, b) => a.start - b.start);
}

/** Call this for every frame that the page draws. */
export function followTranscript() {
  if (!deck) return;
  const frameEnd = deck.parked?.end ?? deck.time;
  const index = indexAt(words, frameEnd - 1e-4, (word) => word.start);
  const element = words[index]?.element;
  if (element === current) return;
  current?.removeAttribute("aria-current");
  current = element;
  if (!element) return;
  element.ariaCurrent = "true";
  const offset = element.getBoundingClientRect().top - panel.getBoundingClientRect().top;
  const isInView = offset > 0 && offset < panel.clientHeight - 40;
  if (!isInView && performance.now() - touchedAt > HANDS_OFF_MS) panel.scrollTop += offset - panel.clientHeight / 3;
}

/** @param {Line} line */
function lineElement(line) {
  const text = make("span", { dir: "auto" });
  for (const word of line.words.length ? line.words : [line]) {
    const element = make("span", { className: "word" }, word.text.trim());
    words.push({ start: word.start, end: word.end, element });
    text.append(element, " ");
  }
  const properties = { className: "quiet", title: "Set In and Out to this line" };
  const mark = button(clock(line.start), () => deck?.markSpan({ start: line.start, end: line.end }), properties);
  return make("p", {}, mark, text);
}

/** @param {MouseEvent} event */
function useSelection(event) {
  const selection = getSelection();
  if (!selection || selection.isCollapsed) {
    const clicked = words.find((word) => word.element === event.target);
    if (clicked) deck?.jump(() => clicked.start);
    return;
  }
  const range = selection.getRangeAt(0);
  const marked = words.filter((word) => overlaps(range, word.element));
  if (marked.length) deck?.markSpan({ start: marked[0].start, end: marked[marked.length - 1].end });
}

/**
 * Whether a range holds at least one of a word's letters.
 * @param {Range} range
 * @param {HTMLElement} word
 */
function overlaps(range, word) {
  const text = word.firstChild;
  if (!(text instanceof Text) || !range.intersectsNode(text)) return false;
  const endsAtItsStart = range.endContainer === text && range.endOffset === 0;
  const startsAtItsEnd = range.startContainer === text && range.startOffset === text.length;
  return !endsAtItsStart && !startsAtItsEnd;
}

panel.addEventListener("mouseup", useSelection);
for (const type of ["wheel", "pointerdown"]) {
  panel.addEventListener(type, (event) => {
    touchedAt = event.timeStamp;
  });
}
