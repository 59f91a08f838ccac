import { apiUrl, messageOf, stillUrl } from "../core/api.js";
import { byId } from "../core/dom.js";
import { clamp } from "../core/format.js";
import { Feed } from "./feed.js";

const OFFLINE = "This file is offline. Plug in its drive to play it.";
const PAINT_MILLISECONDS = 250; // a sought frame is on screen well within this
const frame = byId("screen", HTMLElement);
const image = byId("screen-image", HTMLImageElement);
const note = byId("screen-note", HTMLElement);
export const video = byId("video", HTMLVideoElement);

/**
 * Show a thumbnail until there is something better.
 * @param {Moment} moment
 */
export function showPoster(moment) {
  image.hidden = moment.kind === "sound";
  if (!image.hidden) image.src = moment.still ?? stillUrl(moment.id, moment.time);
  showNote("");
}

/** @param {string} text */
export function showNote(text) {
  note.textContent = text;
}

/** @param {Playback} file */
export function showPhoto(file) {
  if (file.offline) showNote(OFFLINE);
  else image.src = apiUrl(`files/${file.id}/picture`);
}

/** Plays one file on its own clock: as it is where the browser can, else from a feed; by thumbnails if it is offline. */
export class Screen {
  /** Times real time. Negative is backwards, and 0 is paused. */
  speed = 0;
  /** @type {Feed | null} */
  #feed = null;
  /** @type {number | null} A time that the video element has not been given yet. */
  #pending;
  /** @type {number | null} The start of the last frame that was painted since the latest seek began. */
  #painted = null;
  #paintCheck = 0;
  #listening = new AbortController();
  #file;

  /**
   * @param {Playback} file
   * @param {number} time
   */
  constructor(file, time) {
    this.#file = file;
    this.#pending = time;
    if (file.offline) {
      showNote(OFFLINE);
      return;
    }
    const { signal } = this.#listening;
    video.addEventListener("loadedmetadata", () => this.#catchUp(), { signal });
    video.addEventListener("seeked", () => this.#arrived(), { signal });
    video.addEventListener("playing", () => this.#arrived(), { signal });
    video.addEventListener("timeupdate", () => this.#feed?.fill(), { signal });
    video.addEventListener("waiting", () => this.#feed?.fill(), { signal });
    video.addEventListener("error", () => this.#failed(), { signal });
    this.#watchPainting();
    frame.ariaBusy = "true";
    if (file.direct) video.src = apiUrl(`files/${file.id}/video`);
    else this.#startFeed();
  }

  get time() {
    return this.#pending ?? video.currentTime;
  }

  /** Whether the browser has refused to play, or has stopped at the end. */
  get hasStopped() {
    return this.speed > 0 && this.#pending === null && video.paused;
  }

  close() {
    this.#listening.abort();
    clearTimeout(this.#paintCheck);
    this.#feed?.close();
    frame.ariaBusy = "false";
    video.removeAttribute("src");
    video.load();
  }

  /** @param {number} time */
  seek(time) {
    this.scrub(time);
    if (this.#feed && !this.#feed.holds(video.currentTime)) this.#catchUp(true);
    this.#feed?.retry();
  }

  /**
   * As `seek`, but even a seek that waits for the feed is let finish, so pictures keep coming while the time changes.
   * @param {number} time
   */
  scrub(time) {
    this.#pending = clamp(time, 0, this.#file.duration);
    if (!this.#file.offline) {
      frame.ariaBusy = "true";
      this.#catchUp();
    } else if (this.#file.kind === "video") {
      image.src = stillUrl(this.#file.id, this.#pending);
    }
  }

  /** @param {number} speed Going backwards is left to the caller, who scrubs. */
  setSpeed(speed) {
    if (this.#file.offline) return;
    this.speed = speed;
    if (video.error) this.#startFeed();
    this.#feed?.retry();
    this.#catchUp();
  }

  /** @param {boolean} [overtakes] Otherwise seeks take turns, as Chromium may never finish some that overlap. */
  #catchUp(overtakes = false) {
    if (this.speed <= 0) video.pause();
    const mustWait = video.seeking && this.#pending !== null && !overtakes;
    if (video.readyState === video.HAVE_NOTHING || mustWait) return;
    if (this.#pending !== null) {
      video.currentTime = this.#pending;
      this.#painted = null;
      clearTimeout(this.#paintCheck);
      this.#paintCheck = setTimeout(() => this.#repaintIfStale(), PAINT_MILLISECONDS);
    }
    this.#pending = null;
    if (this.speed > 0) {
      video.playbackRate = this.speed;
      video.play().catch(() => {}); // a refusal shows in `hasStopped`
    }
    this.#feed?.fill();
  }

  #arrived() {
    image.hidden = true;
    showNote("");
    if (this.#pending !== null) this.#catchUp();
    frame.ariaBusy = String(video.seeking);
  }

  #watchPainting() {
    video.requestVideoFrameCallback?.((_, shown) => {
      this.#painted = shown.mediaTime;
      if (!this.#listening.signal.aborted) this.#watchPainting();
    });
  }

  /** On a busy machine, Chromium can end a run of quick seeks with an earlier one's frame on screen. */
  #repaintIfStale() {
    if (!video.paused || this.#pending !== null || this.#file.kind !== "video") return;
    const time = video.currentTime;
    if (video.seeking) this.#paintCheck = setTimeout(() => this.#repaintIfStale(), PAINT_MILLISECONDS);
    else if (this.#painted === null || this.#painted > time) video.currentTime = time;
  }

  #startFeed() {
    this.#pending = this.time;
    this.#feed?.close();
    const wanted = () => ({ time: video.readyState ? video.currentTime : this.time, speed: this.speed });
    try {
      this.#feed = new Feed(video, this.#file, wanted, showNote);
    } catch (error) {
      showNote(messageOf(error));
    }
  }

  #failed() {
    if (!this.#feed) return this.#startFeed(); // this browser lacks the codec
    this.#feed.close();
    this.speed = 0;
    showNote("This part of the file cannot be played. Press Play to try again.");
  }
}
