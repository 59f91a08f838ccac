// The strip under the picture: the part of the file in view, with its In and Out, and the whole file in small.
import { byId, shareOf } from "../core/dom.js";
import { clamp, clock, indexAt } from "../core/format.js";
import { paintOverview, paintStrip } from "./strip-painting.js";

/** @import { Deck } from "./deck.js" */

const MIN_VIEW_SECONDS = 0.5;
const FITTED_SECONDS = 12; // at least this much is shown round a span
const SNAP_PIXELS = 8;

const strip = byId("strip", HTMLElement);
const overview = byId("overview", HTMLElement);
const snapping = byId("snap", HTMLButtonElement);
const handles = { start: byId("handle-start", HTMLElement), end: byId("handle-end", HTMLElement) };

/** @type {Deck | null} */
let deck = null;
/** @type {Tracks} */
let tracks = { stretches: [], cuts: [], logs: [] };
let view = { start: 0, end: 1 };
let followedTime = 0;
let isDragging = false;
let isStale = true;

/** @param {Deck | null} opened */
export function openStrip(opened) {
  deck = opened;
  tracks = { stretches: [], cuts: [], logs: [] };
  snapping.hidden = true;
  followedTime = opened?.time ?? 0;
  zoomToSpan();
}

/** @param {Partial<Tracks>} more */
export function showTracks(more) {
  tracks = { ...tracks, ...more };
  snapping.hidden = !tracks.cuts.length;
  isStale = true;
}

export function zoomToSpan() {
  if (!deck) return;
  const { start, end } = deck.span;
  const length = Math.max(2 * (end - start), FITTED_SECONDS);
  setView((start + end - length) / 2, length);
}

export function zoomToFile() {
  setView(0, Number.POSITIVE_INFINITY);
}

/**
 * @param {number} factor Above 1 shows less of the file.
 * @param {number} [around] The time that stays where it is.
 */
export function zoom(factor, around = deck?.time ?? 0) {
  const length = Math.max((view.end - view.start) / factor, MIN_VIEW_SECONDS);
  setView(around - clamp(shareInView(around), 0, 1) * length, length);
}

export function toggleSnapping() {
  snapping.ariaPressed = String(snapping.ariaPressed !== "true");
}

/**
 * The shot at a time: from the cut before it to the one after.
 * @param {number} time
 */
export function shotAt(time) {
  const index = indexAt(tracks.cuts, time, Number);
  return { start: tracks.cuts[index] ?? 0, end: tracks.cuts[index + 1] ?? deck?.file.duration ?? 0 };
}

/** Call this for every frame that the page draws. */
export function drawStrip() {
  if (!deck) return;
  const { span, time, file } = deck;
  const length = view.end - view.start;
  const hasLeftView = time !== followedTime && (time < view.start || time > view.end);
  if (hasLeftView && !isDragging) setView(time - (time < followedTime ? 0.9 : 0.1) * length, length);
  followedTime = time;
  for (const element of [strip, overview]) {
    const shareOfTime = element === strip ? shareInView : (/** @type {number} */ at) => at / file.duration;
    const times = { in: span.start, out: span.end, head: time, from: view.start, to: view.end };
    for (const [name, at] of Object.entries(times)) {
      element.style.setProperty(`--${name}`, `${clamp(100 * shareOfTime(at), -10, 110)}%`);
    }
  }
  if (!isStale) return;
  isStale = false;
  byId("view-start", HTMLElement).textContent = clock(view.start);
  byId("view-end", HTMLElement).textContent = clock(view.end);
  byId("file-length", HTMLElement).textContent = clock(file.duration);
  paintStrip(file, tracks, view, markStale);
  paintOverview(file, tracks);
}

function markStale() {
  isStale = true;
}

/** @param {number} time */
function shareInView(time) {
  return (time - view.start) / (view.end - view.start);
}

/**
 * @param {number} start
 * @param {number} wantedLength
 */
function setView(start, wantedLength) {
  const duration = deck?.file.duration || 1;
  const length = Math.min(wantedLength, duration);
  const from = clamp(start, 0, duration - length);
  view = { start: from, end: from + length };
  isStale = true;
}

/**
 * @param {number} time
 * @param {PointerEvent} event
 */
function snapped(time, event) {
  if (snapping.ariaPressed !== "true" || event.altKey) return time;
  const reach = (SNAP_PIXELS * (view.end - view.start)) / strip.clientWidth;
  const { start, end } = shotAt(time);
  const nearest = time - start < end - time ? start : end;
  return Math.abs(nearest - time) < reach ? nearest : time;
}

/**
 * Follow the pointer until it is lifted.
 * @param {HTMLElement} element
 * @param {PointerEvent} down
 * @param {(event: PointerEvent, isDropped: boolean) => void} follow
 */
function startDrag(element, down, follow) {
  const dragging = new AbortController();
  const { signal } = dragging;
  let last = down;
  /** @param {PointerEvent} event */
  const move = (event) => {
    last = event;
    follow(event, false);
  };
  const drop = () => {
    dragging.abort();
    isDragging = false;
    follow(last, true);
  };
  isDragging = true;
  element.setPointerCapture(down.pointerId);
  element.addEventListener("pointermove", move, { signal });
  element.addEventListener("pointerup", drop, { signal });
  element.addEventListener("pointercancel", drop, { signal });
  follow(down, false);
}

/** @param {PointerEvent} down */
function dragInStrip(down) {
  if (!deck || down.button) return;
  const edge = /** @type {Edge[]} */ (["start", "end"]).find((name) => handles[name] === down.target);
  const length = view.end - view.start;
  // An edge moves by as much as the pointer does, wherever its handle was taken.
  const from = edge ? deck.span[edge] : view.start + shareOf(down, strip) * length;
  startDrag(strip, down, (event, isDropped) => {
    const moved = ((event.clientX - down.clientX) / strip.clientWidth) * length;
    const time = edge && !moved ? from : snapped(from + moved, event);
    deck?.drag(edge ?? "playhead", time, isDropped);
  });
}

/** @param {PointerEvent} down */
function dragInOverview(down) {
  if (!deck || down.button) return;
  const length = view.end - view.start;
  const { duration } = deck.file;
  startDrag(overview, down, (event, isDropped) => {
    const time = shareOf(event, overview) * duration;
    setView(time - length / 2, length);
    deck?.drag("playhead", time, isDropped);
  });
}

/** @param {WheelEvent} event */
function turnWheel(event) {
  event.preventDefault();
  const length = view.end - view.start;
  if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    setView(view.start + (event.deltaX / strip.clientWidth) * length, length);
  } else {
    zoom(Math.exp(-event.deltaY / 300), view.start + shareOf(event, strip) * length);
  }
}

strip.addEventListener("pointerdown", dragInStrip);
strip.addEventListener("wheel", turnWheel, { passive: false });
overview.addEventListener("pointerdown", dragInOverview);
new ResizeObserver(markStale).observe(strip);
