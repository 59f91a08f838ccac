import { Turns } from "../core/turns.js";
import { Frames } from "./frames.js";
import { Screen } from "./screen.js";
import { ROUNDING } from "./timecode.js";

const MAX_SPEED = 8;
const MAX_INSET = 0.02; // seconds into a frame. At its very edge, a browser's rounding may show its neighbour

/**
 * One open file: its playhead, and its In and Out.
 *
 * When paused, the playhead is parked inside a known frame, so the frame that is marked is the one on screen.
 * Commands may have to ask the server for frame times, so they take turns, and quick keys keep their order.
 */
export class Deck {
  /** The span from the start of the In frame to the end of the Out frame. */
  span;
  /** The start of the Out frame. */
  lastFrameStart;
  /** @type {Frame | null} */
  parked = null;
  #committed;
  #onTrim;
  #stopsAtOut = false;
  #turns = new Turns();
  #dragTurn = 0;
  #lastTick = 0;
  #isClosed = false;
  #frames;

  /**
   * @param {Playback} file
   * @param {Span} span
   * @param {(span: Span, before: Span) => void} onTrim Called whenever the user has finished changing the span.
   */
  constructor(file, span, onTrim) {
    this.file = file;
    this.span = span;
    this.lastFrameStart = Math.max(span.start, span.end - 1 / file.counter.rate);
    this.#committed = span;
    this.#onTrim = onTrim;
    this.#frames = new Frames(file);
    this.screen = new Screen(file, span.start + 2 * ROUNDING);
    this.#play(1, true);
    this.#inTurn(async () => {
      await this.#snap(span);
      this.#committed = this.span;
    });
  }

  get time() {
    return this.parked?.start ?? this.screen.time;
  }

  close() {
    this.#isClosed = true;
    this.screen.close();
  }

  /** Resolves once the commands given so far are done. */
  settled() {
    return this.#turns.settled;
  }

  /**
   * Call this for every frame that the page draws.
   * @param {number} now In milliseconds.
   */
  tick(now) {
    const { speed, time } = this.screen;
    const elapsed = Math.min(now - this.#lastTick, 200) / 1000;
    this.#lastTick = now;
    if (speed < 0) {
      if (time > 0) this.screen.scrub(time + speed * elapsed);
      else this.pause();
    } else if (speed > 0 && this.#stopsAtOut && time + elapsed >= this.span.end) {
      this.screen.setSpeed(0);
      this.goToOut();
    } else if (speed > 0 && (time >= this.file.duration || this.screen.hasStopped)) {
      this.pause();
    }
  }

  /** Playing stops at Out, if it starts before it. */
  toggle() {
    if (this.screen.speed) return this.pause();
    return this.#inTurn(() => {
      const isAtEnd = (this.parked?.end ?? this.time) >= this.file.duration - ROUNDING;
      if (isAtEnd) this.screen.seek(this.span.start + 2 * ROUNDING);
      this.#play(1, isAtEnd || this.time < this.lastFrameStart);
    });
  }

  playInToOut() {
    return this.#inTurn(() => {
      this.screen.seek(this.span.start + 2 * ROUNDING);
      this.#play(1, true);
    });
  }

  /**
   * Each further press in one direction doubles the speed.
   * @param {1 | -1} direction
   */
  shuttle(direction) {
    return this.#inTurn(() => {
      const current = this.screen.speed * direction;
      this.#play(direction * (current > 0 ? Math.min(2 * current, MAX_SPEED) : 1), false);
    });
  }

  pause() {
    return this.step(0);
  }

  /** @param {number} count */
  step(count) {
    this.screen.setSpeed(0);
    return this.#inTurn(async () => this.#park(await this.#frames.stepped(await this.#current(), count)));
  }

  /**
   * Playing goes on from there.
   * @param {(time: number) => number} destination Given the playhead's time.
   */
  jump(destination) {
    return this.#inTurn(async () => {
      const time = destination(this.time);
      if (this.screen.speed) {
        this.#stopsAtOut &&= time < this.lastFrameStart;
        this.screen.seek(time);
      } else {
        this.#park(await this.#frames.at(time));
      }
    });
  }

  goToIn() {
    return this.#inTurn(async () => this.#park(await this.#frames.at(this.span.start)));
  }

  goToOut() {
    return this.#inTurn(async () => this.#park(await this.#frames.before(this.span.end)));
  }

  /**
   * Make the frame on screen the first or the last. If it lies beyond the other edge, the span is that frame alone.
   * @param {Edge} edge
   * @param {number} [time] Of another frame, to go to first.
   */
  mark(edge, time) {
    const pressedAt = this.screen.speed ? this.time : undefined;
    return this.#inTurn(async () => {
      const frame = await this.#frames.at(time ?? pressedAt ?? this.time);
      if (time !== undefined) this.#park(frame);
      const start = edge === "start" ? frame.start : Math.min(this.span.start, frame.start);
      const end = edge === "end" ? frame.end : Math.max(this.span.end, frame.end);
      await this.#snap({ start, end });
      this.#commit();
    });
  }

  /** @param {Span} span */
  markSpan(span) {
    return this.#inTurn(async () => {
      await this.#snap(span);
      this.#park(await this.#frames.at(this.span.start));
      this.#commit();
    });
  }

  /**
   * Move the playhead or an edge with the pointer. An edge stops at the other one, and the picture follows it.
   * @param {Edge | "playhead"} part
   * @param {number} time
   * @param {boolean} isDropped
   */
  drag(part, time, isDropped) {
    const own = ++this.#dragTurn;
    this.screen.setSpeed(0);
    return this.#inTurn(async () => {
      if (own !== this.#dragTurn && !isDropped) return;
      const frame = await this.#draggedFrame(part, time);
      if (part === "start") this.span = { ...this.span, start: frame.start };
      if (part === "end") {
        this.span = { ...this.span, end: frame.end };
        this.lastFrameStart = frame.start;
      }
      this.#park(frame, !isDropped);
      if (isDropped && part !== "playhead") this.#commit();
    });
  }

  /**
   * @param {Edge | "playhead"} part
   * @param {number} time
   */
  async #draggedFrame(part, time) {
    if (part === "start") return this.#frames.at(Math.min(time, this.lastFrameStart));
    if (part === "playhead") return this.#frames.at(time);
    const frame = await this.#frames.before(time);
    return frame.start < this.span.start ? this.#frames.at(this.span.start) : frame;
  }

  /**
   * @param {number} speed
   * @param {boolean} stopsAtOut
   */
  #play(speed, stopsAtOut) {
    if (this.file.offline) return;
    this.parked = null;
    this.#stopsAtOut = stopsAtOut;
    this.screen.setSpeed(speed);
  }

  #commit() {
    const before = this.#committed;
    this.#committed = this.span;
    this.#onTrim(this.span, before);
  }

  async #current() {
    return this.parked ?? this.#frames.at(this.screen.time);
  }

  /**
   * @param {Frame} frame
   * @param {boolean} [isScrubbing]
   */
  #park(frame, isScrubbing = false) {
    if (this.#isClosed) return;
    const inside = frame.start + Math.min((frame.end - frame.start) / 2, MAX_INSET);
    this.parked = frame;
    this.screen.setSpeed(0);
    if (isScrubbing) this.screen.scrub(inside);
    else this.screen.seek(inside);
  }

  /**
   * Take the whole frames that a span touches, as an export does.
   * @param {Span} span
   */
  async #snap(span) {
    const first = await this.#frames.at(span.start);
    const last = await this.#frames.before(Math.max(span.end, first.end));
    this.span = { start: first.start, end: last.end };
    this.lastFrameStart = last.start;
  }

  /** @param {() => unknown} command */
  #inTurn(command) {
    return this.#turns.take(() => this.#isClosed || command());
  }
}
