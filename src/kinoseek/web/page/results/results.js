// The middle of the page: the hits of the search in the address or, without a query, the files.
import { messageOf } from "../core/api.js";
import { byId, make, runShortcut } from "../core/dom.js";
import { clamp } from "../core/format.js";
import { place, rememberedPosition, rememberPosition } from "../core/place.js";
import { status, whenChanged } from "../core/status.js";
import { logMoments } from "../logging/dialog.js";
import { addSelects, selects } from "../projects/store.js";
import { hasQuery, searchFields } from "../search/filters.js";
import { box } from "../search/form.js";
import { chooseBetween, chooseFrom, chooseNone, chosen, chosenMoments } from "./choosing.js";
import { FileGrid } from "./files.js";
import { FIRST_HITS, HitGrid } from "./hits.js";
import { explainNothing } from "./nothing.js";

const MORE_HITS = 60;
const STILL_MS = 1000; // new hits wait this long after the pointer has moved, so that a click does not miss
const main = byId("main", HTMLElement);
const notice = byId("notice", HTMLElement);
const more = byId("more", HTMLButtonElement);
const hits = new HitGrid();
const files = new FileGrid();

/** @type {HitGrid | FileGrid} */
let view = files;
/** @type {"new" | "again" | "more" | null} */
let wanted = null;
let loading = Promise.resolve();
let movedAt = Number.NEGATIVE_INFINITY;

export function startResults() {
  place.watch((now, before) => keyOf(now) === keyOf(before) || load("new"));
  whenChanged(["files", "offline", "waiting"], refreshWhenStill);
  whenChanged(["revision"], () => (place.value.tag || place.value.min_rating) && refreshWhenStill());
  status.watch(showWelcome);
  selects.watch(showMarks);
  chosen.watch(showMarks);
  more.addEventListener("click", () => load("more"));
  main.addEventListener("scroll", () => wanted === "new" || rememberPosition({ scroll: main.scrollTop }));
  main.addEventListener("focusin", rememberFocus);
  main.addEventListener("keydown", moveFocus);
  main.addEventListener("pointermove", (event) => {
    movedAt = event.timeStamp;
  });
  byId("skip-to-results", HTMLElement).addEventListener("focus", enterResults);
  byId("chosen-add", HTMLElement).addEventListener("click", () => addSelects(chosenMoments()));
  byId("chosen-log", HTMLElement).addEventListener("click", () => logMoments(chosenMoments()));
  byId("chosen-all", HTMLElement).addEventListener("click", chooseAll);
  byId("chosen-none", HTMLElement).addEventListener("click", chooseNone);
  load("new");
}

/** Go to the first result, once those for what has been typed are there. */
export async function focusResults() {
  await loading;
  if (view.count) view.reveal(0).focus();
}

/** @param {import("../core/place.js").Place} fields */
function keyOf(fields) {
  return JSON.stringify(searchFields(fields));
}

/**
 * One request at a time. Keys that are pressed meanwhile are covered by the next, so there is no delay to tune.
 * @param {"new" | "again" | "more"} how
 */
function load(how) {
  const isQueued = wanted !== null;
  if (wanted !== "new") wanted = how;
  if (!isQueued) loading = loading.then(loadWanted);
}

async function loadWanted() {
  const how = wanted;
  const fields = place.value;
  const position = rememberedPosition();
  const next = hasQuery(fields) ? hits : files;
  const count = how === "new" ? (position.count ?? FIRST_HITS) : hits.count + (how === "more" ? MORE_HITS : 0);
  wanted = null;
  main.ariaBusy = "true";
  try {
    const show = await next.load(fields, Math.max(count, FIRST_HITS), how === "more");
    const focused = how === "new" ? position.focus : focusedIndex();
    if (next !== view) view.clear();
    view = next;
    show();
    if (how === "new") chooseFrom((first, after) => next.momentsBetween(first, after));
    if (how === "more") rememberPosition({ count: hits.count });
    showFrame(view.advice.map((text) => make("p", {}, text)));
    if (how === "new") main.scrollTop = position.scroll ?? 0;
    restoreFocus(focused);
    if (!view.count) notice.prepend(await explainNothing(fields));
  } catch (error) {
    view.clear();
    showFrame([make("p", {}, messageOf(error))]);
  }
  main.ariaBusy = String(wanted !== null);
}

/**
 * What stands round the results.
 * @param {HTMLElement[]} notes
 */
function showFrame(notes) {
  notice.replaceChildren(...notes);
  byId("summary", HTMLElement).textContent = view.summary;
  byId("ending", HTMLElement).textContent = view.ending;
  byId("skip-to-results", HTMLElement).hidden = !view.count;
  more.hidden = !view.hasMore;
}

function showWelcome() {
  const isEmpty = status.value?.files === 0;
  byId("empty", HTMLElement).hidden = !isEmpty || Boolean(status.value?.indexing || status.value?.waiting.length);
  notice.hidden = isEmpty;
}

function showMarks() {
  for (const card of view.cards) card.showMarks();
  byId("chosen", HTMLElement).hidden = !chosen.value.size;
  byId("chosen-count", HTMLElement).textContent = `${chosen.value.size.toLocaleString()} chosen`;
}

async function refreshWhenStill() {
  while (performance.now() - movedAt < STILL_MS) await new Promise((resolve) => setTimeout(resolve, STILL_MS / 4));
  load("again");
  await loading;
}

function chooseAll() {
  return chooseBetween(0, view.count);
}

function focusedIndex() {
  const element = document.activeElement?.closest(".card");
  if (!(element instanceof HTMLElement)) return undefined;
  return view.cards.find((card) => card.element === element)?.index ?? Number(element.dataset.index);
}

function rememberFocus() {
  rememberPosition({ focus: focusedIndex() });
}

/** @param {number | undefined} index */
function restoreFocus(index) {
  if (index === undefined || index >= view.count || document.activeElement !== document.body) return;
  view.cards.find((card) => card.index === index)?.element.focus({ preventScroll: true });
}

/**
 * Tab stops once at the results, whatever their number; the arrows move among them.
 * @param {FocusEvent} event
 */
function enterResults(event) {
  const comesFromCard = event.relatedTarget instanceof Element && event.relatedTarget.closest(".card");
  if (!comesFromCard) view.reveal(Math.min(rememberedPosition().focus ?? 0, view.count - 1)).focus();
}

/** @param {KeyboardEvent} event */
function moveFocus(event) {
  const index = focusedIndex();
  if (index === undefined) return;
  const columns = getComputedStyle(view.grid).gridTemplateColumns.split(" ").length;
  /** @param {number} step */
  const move = (step) => () => {
    if (index + step >= view.count && view.hasMore) load("more");
    view.reveal(clamp(index + step, 0, view.count - 1)).focus();
  };
  runShortcut(event, {
    arrowleft: move(-1),
    arrowright: move(1),
    arrowup: index < columns ? () => box.focus() : move(-columns),
    arrowdown: move(columns),
    pageup: move(-3 * columns),
    pagedown: move(3 * columns),
    home: move(-index),
    end: move(view.count - 1 - index),
    "mod+a": chooseAll,
    escape: chooseNone,
  });
}
