import { get } from "../core/api.js";
import { clamp, indexAt } from "../core/format.js";
import { nominalFrame, ROUNDING } from "./timecode.js";

const RUN_SECONDS = 4;

/** A file's real frames, fetched a few seconds at a time. Sound and offline files have a steady rate instead. */
export class Frames {
  /** @type {Map<number, Promise<FrameEdges>>} */
  #runs = new Map();
  #file;

  /** @param {Playback} file */
  constructor(file) {
    this.#file = file;
  }

  /**
   * The frame that is on screen at a time, or that starts within a rounding error of it.
   * @param {number} time
   * @returns {Promise<Frame>}
   */
  async at(time) {
    const { counter, duration, kind, offline } = this.#file;
    const inside = clamp(time + ROUNDING, 0, duration - ROUNDING);
    if (offline || kind !== "video") return this.#steadyAt(inside - ROUNDING);
    const { edges, first_number } = await this.#run(Math.floor(inside / RUN_SECONDS));
    const index = clamp(indexAt(edges, inside, Number), 0, edges.length - 2);
    const number = first_number === null ? nominalFrame(counter, edges[index]) : first_number + index;
    return { start: edges[index], end: edges[index + 1], number };
  }

  /**
   * The last frame that is shown before a time.
   * @param {number} time
   */
  before(time) {
    return this.at(time - 2 * ROUNDING);
  }

  /**
   * @param {Frame} frame
   * @param {number} steps Negative to go back.
   */
  async stepped(frame, steps) {
    let reached = frame;
    for (let step = 0; step < Math.abs(steps); step++) {
      reached = await (steps > 0 ? this.at(reached.end) : this.before(reached.start));
    }
    return reached;
  }

  /** @param {number} time */
  #steadyAt(time) {
    const { counter, duration } = this.#file;
    const number = nominalFrame(counter, time);
    const start = counter.start + number / counter.rate;
    return { start, end: Math.min(start + 1 / counter.rate, duration), number };
  }

  /** @param {number} index */
  #run(index) {
    let run = this.#runs.get(index);
    if (!run) {
      run = get(`files/${this.#file.id}/frames`, { start: index * RUN_SECONDS, end: (index + 1) * RUN_SECONDS });
      run.catch(() => this.#runs.delete(index));
      this.#runs.set(index, run);
    }
    return run;
  }
}
