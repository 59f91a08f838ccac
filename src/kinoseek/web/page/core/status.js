// What the server says of the library, asked for again and again, so that other tabs' and commands' changes show.
import { get, send } from "./api.js";
import { Signal } from "./signal.js";
import { announce } from "./toast.js";
import { Turns } from "./turns.js";

const BUSY_MS = 700;
const IDLE_MS = 2000;
const REST_RATIO = 10;

/** @type {Signal<Status | null>} */
export const status = new Signal(/** @type {Status | null} */ (null));
/** Whether the last request for the status failed. */
export const isUnreachable = new Signal(false);
let timer = 0;
let latest = 0;

export async function refreshStatus() {
  const own = ++latest;
  clearTimeout(timer);
  /** @type {Status | null} */
  const answer = await get("status").catch(() => null);
  if (own !== latest) return;
  if (isUnreachable.value !== !answer) isUnreachable.value = !answer;
  if (answer && JSON.stringify(answer) !== JSON.stringify(status.value)) status.value = answer;
  const isBusy = answer && (answer.indexing || answer.exporting || answer.waiting.length);
  if (!document.hidden) timer = setTimeout(refreshStatus, isBusy ? BUSY_MS : IDLE_MS);
}

/**
 * Call back when any of these fields changes. The first status counts as no change.
 *
 * While a large library is being indexed they change all the time, so a slow watcher rests in proportion.
 * @param {(keyof Status)[]} fields
 * @param {() => unknown} watcher
 */
export function whenChanged(fields, watcher) {
  const turns = new Turns();
  let isQueued = false;
  let restUntil = 0;
  async function run() {
    const rest = status.value?.indexing ? restUntil - performance.now() : 0;
    if (rest > 0) await new Promise((resolve) => setTimeout(resolve, rest));
    isQueued = false;
    const started = performance.now();
    await watcher();
    restUntil = performance.now() + REST_RATIO * (performance.now() - started);
  }
  status.watch((now, before) => {
    const hasChanged = now && before && fields.some((field) => String(now[field]) !== String(before[field]));
    if (!hasChanged || isQueued) return;
    isQueued = true;
    turns.take(run);
  });
}

export function startStatus() {
  document.addEventListener("visibilitychange", () => document.hidden || refreshStatus());
  addEventListener("focus", refreshStatus);
  refreshStatus();
}

/**
 * Say that something has left the library, and offer to bring it back.
 * @param {string} text
 * @param {Removal} removal
 */
export function announceRemoval(text, removal) {
  announce(text, async () => {
    await send("POST", "restorations", removal);
    await refreshStatus();
  });
  return refreshStatus();
}
