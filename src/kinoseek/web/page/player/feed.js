import { ApiError, apiUrl, messageOf, request } from "../core/api.js";
import { Turns } from "../core/turns.js";

// All in seconds.
const GRID = 0.5; // spans start on it, so that one continues where another ended
const SLACK = 0.06; // between what was appended and what browsers say that they hold
const PAUSED = { ahead: 0.6, span: 2 };
const PLAYING = { ahead: 12, span: 20 };
const WORTH_WAITING = 1.5; // for a span under way to get there, rather than starting another
const TAIL = 1; // the last frame is held this long, as a decoder shows a frame only once it has the next few
const RETRY_MS = [500, 2000, 5000];

/** Feeds a video element with spans that the server makes on demand, always a little ahead of the playhead. */
export class Feed {
  /** @type {SourceBuffer | null} */
  #buffer = null;
  /** @type {{start: number, end: number, stop: AbortController} | null} */
  #span = null;
  #changes = new Turns();
  #failures = 0;
  #retrying = 0;
  #isClosed = false;
  #video;
  #file;
  #wanted;
  #onTrouble;

  /**
   * @param {HTMLVideoElement} video
   * @param {Playback} file
   * @param {() => {time: number, speed: number}} wanted
   * @param {(message: string) => void} onTrouble
   */
  constructor(video, file, wanted, onTrouble) {
    this.#video = video;
    this.#file = file;
    this.#wanted = wanted;
    this.#onTrouble = onTrouble;
    const Source = window.MediaSource ?? window.ManagedMediaSource; // an iPhone has only the second
    if (!Source?.isTypeSupported(file.stream_type)) throw new ApiError("This browser cannot play H.264 video.");
    const source = new Source();
    source.addEventListener("sourceopen", () => this.#open(source), { once: true });
    video.disableRemotePlayback = true;
    video.src = URL.createObjectURL(source);
  }

  close() {
    this.#isClosed = true;
    clearTimeout(this.#retrying);
    this.#span?.stop.abort();
  }

  /** @param {number} time */
  holds(time) {
    return this.#heldUntil(time) > time;
  }

  /** Try again at once, however often it has failed. */
  retry() {
    this.#failures = 0;
    clearTimeout(this.#retrying);
    this.#retrying = 0;
    this.fill();
  }

  /** Start making whatever the playhead needs next, unless that is under way. */
  fill() {
    if (!this.#buffer || this.#isClosed || this.#retrying || this.#failures > RETRY_MS.length) return;
    const { time, speed } = this.#wanted();
    const policy = speed > 0 ? PLAYING : PAUSED;
    const missing = this.#heldUntil(time);
    const last = this.#file.duration + TAIL;
    if (missing - time > policy.ahead * Math.max(1, speed) || missing > last - SLACK) return;
    if (this.#isComing(missing)) return;
    const nextHeld = this.#held().find((range) => range.start > missing)?.start ?? last;
    const isGoingBack = missing === time && (speed < 0 || (speed === 0 && nextHeld - time < GRID));
    const from = missing === time ? time : missing + SLACK;
    const start = Math.max(0, Math.floor(from / GRID) * GRID - (isGoingBack ? PAUSED.span : 0));
    const end = Math.min(Math.floor((missing + policy.span) / GRID) * GRID, nextHeld, last);
    this.#fetch(start, Math.max(end, start + GRID));
  }

  /** @param {MediaSource} source */
  #open(source) {
    if (this.#isClosed) return;
    URL.revokeObjectURL(this.#video.src);
    source.duration = this.#file.duration + TAIL;
    this.#buffer = source.addSourceBuffer(this.#file.stream_type);
    this.fill();
  }

  #held() {
    const ranges = this.#video.buffered;
    return Array.from({ length: ranges.length }, (_, index) => ({
      start: ranges.start(index),
      end: ranges.end(index),
    }));
  }

  /** @param {number} time */
  #heldUntil(time) {
    return this.#held().find((range) => range.start <= time && time < range.end)?.end ?? time;
  }

  /** @param {number} time */
  #isComing(time) {
    const span = this.#span;
    if (!span || time < span.start - SLACK || time > span.end) return false;
    return time < this.#heldUntil(span.start + SLACK) + WORTH_WAITING + PAUSED.span;
  }

  /**
   * @param {number} start
   * @param {number} end
   */
  async #fetch(start, end) {
    this.#span?.stop.abort();
    const span = { start, end, stop: new AbortController() };
    const { signal } = span.stop;
    this.#span = span;
    try {
      const response = await request(apiUrl(`files/${this.#file.id}/stream`, { start, end }), { signal });
      const reader = /** @type {ReadableStream<Uint8Array<ArrayBuffer>>} */ (response.body).getReader();
      await this.#inTurn(signal, (buffer) => buffer.abort()); // forget the half fragment of a span that was stopped
      for (let block = await reader.read(); !block.done; block = await reader.read()) {
        const bytes = block.value;
        await this.#inTurn(signal, (buffer) => buffer.appendBuffer(bytes));
      }
      if (this.#heldUntil(end - GRID / 2) < end - GRID / 4) throw new Error("The span was not kept.");
      this.#failures = 0;
    } catch (error) {
      if (!signal.aborted) this.#failed(error);
    }
    if (signal.aborted) return;
    span.stop.abort();
    this.#span = null;
    this.fill();
  }

  /**
   * A source buffer takes one change at a time.
   * @param {AbortSignal} signal
   * @param {(buffer: SourceBuffer) => void} change
   */
  #inTurn(signal, change) {
    const buffer = /** @type {SourceBuffer} */ (this.#buffer);
    return this.#changes.take(async () => {
      signal.throwIfAborted();
      change(buffer);
      if (buffer.updating)
        await new Promise((resolve) => buffer.addEventListener("updateend", resolve, { once: true }));
    });
  }

  /** @param {unknown} error */
  #failed(error) {
    const delay = RETRY_MS[this.#failures++];
    const cause = error instanceof ApiError ? messageOf(error) : "This part of the file cannot be played.";
    if (this.#failures > 1) this.#onTrouble(delay ? `${cause} Trying again…` : `${cause} Press Play to try again.`);
    if (!delay) return;
    this.#retrying = setTimeout(() => {
      this.#retrying = 0;
      this.fill();
    }, delay);
  }
}
