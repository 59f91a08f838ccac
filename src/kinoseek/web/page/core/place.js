// Where the user is: the search, its filters and the open player. It lives in the address, so Back and reload keep it.
import { Signal } from "./signal.js";

/** @typedef {Record<string, string>} Place */
/** @typedef {{scroll?: number, count?: number, focus?: number, openedPlayer?: boolean}} Position */

const WRITE_DELAY_MS = 250; // browsers refuse a page that writes its history too often

/** @type {Signal<Place>} */
export const place = new Signal(readAddress());
/** @type {Position} */
let position = history.state ?? {};
let typingIn = "";
let writing = 0;

/**
 * Go to another place, which differs from this one by `changes`. An empty value removes a field.
 * @param {Place} changes
 * @param {Position} [from] Where to start in it.
 */
export function go(changes, from = {}) {
  typingIn = "";
  const next = changed(changes);
  if (addressOf(next) === addressOf(place.value)) return;
  write();
  position = from;
  history.pushState(position, "", addressOf(next));
  place.value = next;
}

/**
 * All that is typed into one field, until something else is done, is one step of the history.
 * @param {string} name
 * @param {string} text
 */
export function type(name, text) {
  if (typingIn === name) {
    position = {};
    amend({ [name]: text });
  } else if (text !== (place.value[name] ?? "")) {
    go({ [name]: text });
    typingIn = name;
  }
}

export function goBack() {
  write();
  history.back();
}

export function stopTyping() {
  typingIn = "";
}

/**
 * Change this place without making a step.
 * @param {Place} changes
 */
export function amend(changes) {
  writeSoon();
  place.value = changed(changes);
}

/** @param {Position} changes */
export function rememberPosition(changes) {
  position = { ...position, ...changes };
  writeSoon();
}

export function rememberedPosition() {
  return position;
}

/** @param {Place} changes */
function changed(changes) {
  const fields = Object.entries({ ...place.value, ...changes });
  return Object.fromEntries(fields.filter(([, value]) => value));
}

/** @param {Place} fields */
function addressOf(fields) {
  const query = String(new URLSearchParams(fields));
  return query ? `/?${query}` : "/";
}

function readAddress() {
  return Object.fromEntries(new URLSearchParams(location.search));
}

function writeSoon() {
  clearTimeout(writing);
  writing = setTimeout(write, WRITE_DELAY_MS);
}

/** Only what has changed, as a write may cancel a step back that is under way. */
function write() {
  clearTimeout(writing);
  const address = addressOf(place.value);
  const isSame = address === addressOf(readAddress()) && JSON.stringify(position) === JSON.stringify(history.state);
  if (!isSame) history.replaceState(position, "", address);
}

history.scrollRestoration = "manual";
addEventListener("beforeunload", write);
addEventListener("popstate", () => {
  clearTimeout(writing);
  typingIn = "";
  position = history.state ?? {};
  place.value = readAddress();
});
