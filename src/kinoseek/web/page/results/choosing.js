// Choosing several cards, to add or log them at once.
import { Signal } from "../core/signal.js";

/** @typedef {{moment: Moment, index: number}} Placed */

/** @type {Signal<Map<string, Placed>>} */
export const chosen = new Signal(new Map());
/** @type {(first: number, after: number) => Promise<Moment[]>} */
let momentsBetween = async () => [];
let anchor = 0;

/**
 * Begin again with other results.
 * @param {typeof momentsBetween} source
 */
export function chooseFrom(source) {
  momentsBetween = source;
  anchor = 0;
  chooseNone();
}

/** @param {Moment} moment */
export function isChosen(moment) {
  return chosen.value.has(keyOf(moment));
}

/** In the order shown. */
export function chosenMoments() {
  const inOrder = [...chosen.value.values()].sort((a, b) => a.index - b.index);
  return inOrder.map(({ moment }) => moment);
}

/**
 * What a key pressed on a card applies to.
 * @param {Moment} moment
 */
export function chosenOr(moment) {
  return isChosen(moment) ? chosenMoments() : [moment];
}

/** @param {Placed} placed */
export function toggleChosen({ moment, index }) {
  const next = new Map(chosen.value);
  if (!next.delete(keyOf(moment))) next.set(keyOf(moment), { moment, index });
  anchor = index;
  chosen.value = next;
}

/** @param {Placed} placed */
export function chooseUpTo({ index }) {
  return chooseBetween(Math.min(anchor, index), Math.max(anchor, index) + 1);
}

/**
 * @param {number} first
 * @param {number} after
 */
export async function chooseBetween(first, after) {
  const source = momentsBetween;
  const moments = await source(first, after);
  if (source !== momentsBetween) return;
  const next = new Map(chosen.value);
  for (const [offset, moment] of moments.entries()) next.set(keyOf(moment), { moment, index: first + offset });
  chosen.value = next;
}

export function chooseNone() {
  if (chosen.value.size) chosen.value = new Map();
}

/** @param {Moment} moment */
function keyOf({ id, start, end }) {
  return `${id} ${start} ${end}`;
}
