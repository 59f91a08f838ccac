// Source timecode. The page counts it itself, as it changes with every frame that is played.
import { twoDigits } from "../core/format.js";

/** Seconds. Hits give their times in milliseconds, and so does Matroska. */
export const ROUNDING = 0.0011;
const LABEL = /^(\d\d?)[:;.](\d\d)[:;.](\d\d)[:;.](\d{2,3})$/;
const CLOCK = /^(?:(?:(\d+):)?(\d+):)?(\d+(?:\.\d*)?)$/;

/**
 * The number of the frame at a time, if frames came at the nominal rate.
 * @param {Counter} counter
 * @param {number} time
 */
export function nominalFrame(counter, time) {
  return Math.max(0, Math.floor((time - counter.start + ROUNDING) * counter.rate));
}

/**
 * @param {Counter} counter
 * @param {number} time
 */
export function timecodeAt(counter, time) {
  const count = Math.floor(counter.first_label + nominalFrame(counter, time) * counter.labels_per_frame);
  const dropped = droppedLabels(counter);
  const tenMinutes = countOf(counter, 10, 0, 0);
  const sinceMidnight = count % countOf(counter, 24 * 60, 0, 0);
  const rest = sinceMidnight % tenMinutes;
  const shortMinutes = Math.floor(Math.max(0, rest - dropped) / countOf(counter, 1, 0, 0));
  const labels = rest + dropped * shortMinutes;
  const seconds = 600 * Math.floor(sinceMidnight / tenMinutes) + Math.floor(labels / counter.labels_per_second);
  const timeOfDay = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60].map(twoDigits);
  return timeOfDay.join(":") + (counter.drop ? ";" : ":") + twoDigits(labels % counter.labels_per_second);
}

/**
 * The time that a user means by a timecode, by minutes and seconds, or by seconds. Null for anything else.
 * @param {Counter} counter
 * @param {string} text
 */
export function parseTime(counter, text) {
  const label = LABEL.exec(text.trim());
  if (label) {
    const [hours, minutes, seconds, frames] = label.slice(1).map(Number);
    const day = countOf(counter, 24 * 60, 0, 0);
    const count = countOf(counter, 60 * hours + minutes, seconds, frames);
    const sinceFirst = (count - Math.floor(counter.first_label) + day) % day;
    return counter.start + sinceFirst / counter.labels_per_frame / counter.rate;
  }
  const clock = CLOCK.exec(text.trim());
  if (!clock) return null;
  const [hours, minutes, seconds] = clock.slice(1).map((part) => Number(part ?? 0));
  return 3600 * hours + 60 * minutes + seconds;
}

/**
 * Drop-frame leaves out this many labels at the start of each minute but every tenth.
 * @param {Counter} counter
 */
function droppedLabels(counter) {
  return counter.drop ? Math.floor(counter.labels_per_second / 15) : 0;
}

/**
 * @param {Counter} counter
 * @param {number} minutes
 * @param {number} seconds
 * @param {number} frames
 */
function countOf(counter, minutes, seconds, frames) {
  const labels = (60 * minutes + seconds) * counter.labels_per_second + frames;
  return labels - droppedLabels(counter) * (minutes - Math.floor(minutes / 10));
}
