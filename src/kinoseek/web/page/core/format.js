// Numbers and paths as people read them.

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(value, high));
}

/** @param {string} path */
export function nameOf(path) {
  return path.split(/[\\/]/).findLast(Boolean) ?? path;
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} number */
export function twoDigits(number) {
  return String(number).padStart(2, "0");
}

/**
 * Such as 0:07, 1:02:03 or 0:07.5.
 * @param {number} seconds
 * @param {number} [decimals]
 */
export function clock(seconds, decimals = 0) {
  const rounded = Number(seconds.toFixed(decimals));
  const hours = Math.floor(rounded / 3600);
  const minutes = Math.floor(rounded / 60) % 60;
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return hours ? `${hours}:${twoDigits(minutes)}:${rest}` : `${minutes}:${rest}`;
}

/**
 * @param {{start: number, end: number}} span
 * @param {number} [decimals]
 */
export function spanText(span, decimals = 0) {
  return `${clock(span.start, decimals)} – ${clock(span.end, decimals)}`;
}

const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeZone: "UTC" });

/** @param {string} day As 2024-05-11. */
export function dayText(day) {
  const date = new Date(day);
  return Number.isNaN(date.getTime()) ? day : DAY.format(date);
}

/** @param {number} rating */
export function stars(rating) {
  return "★".repeat(rating);
}

/**
 * The index of the last item that starts at or before a time; -1 if none does.
 * @template Item
 * @param {Item[]} items In order of time.
 * @param {number} time
 * @param {(item: Item) => number} startOf
 */
export function indexAt(items, time, startOf) {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (startOf(items[middle]) <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}
