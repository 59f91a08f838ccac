// The pictures in the strip: a file's shots, how well each part matches, and what is logged.
import { stillUrl } from "../core/api.js";
import { byId, make } from "../core/dom.js";
import { indexAt } from "../core/format.js";

// In pixels.
const FILM_HEIGHT = 42;
const TILE_WIDTH = 74;
const MIN_TILE_WIDTH = 14;
const MIN_SCORE_RANGE = 0.06; // keeps a file that matches evenly from looking like peaks and troughs
const MAX_IMAGES = 400;

/** @type {Map<string, HTMLImageElement>} */
const images = new Map();

/**
 * @param {Playback} file
 * @param {Tracks} tracks
 * @param {Span} view
 * @param {() => void} onImage Called when a thumbnail that was missing has arrived.
 */
export function paintStrip(file, tracks, view, onImage) {
  const { pen, width, height } = cleared(byId("strip-canvas", HTMLCanvasElement));
  /** @param {number} time */
  const xOf = (time) => ((time - view.start) / (view.end - view.start)) * width;
  const secondsPerPixel = (view.end - view.start) / width;
  for (let left = 0; tracks.stretches.length && left < width; ) {
    const after = view.start + (left + MIN_TILE_WIDTH) * secondsPerPixel;
    const cutX = xOf(tracks.cuts[indexAt(tracks.cuts, after, Number) + 1] ?? Number.POSITIVE_INFINITY);
    const endsAtCut = cutX < left + TILE_WIDTH + MIN_TILE_WIDTH;
    const right = endsAtCut ? cutX : left + TILE_WIDTH;
    const middle = view.start + ((left + right) / 2) * secondsPerPixel;
    const image = thumbnail(stillUrl(file.id, stillTime(tracks, middle)), onImage);
    if (image.naturalWidth) paintCropped(pen, image, left, right - left);
    left = right;
  }
  const cutsInView = tracks.cuts.filter((cut) => view.start < cut && cut < view.end);
  if (cutsInView.length < width / MIN_TILE_WIDTH) {
    for (const cut of cutsInView) pen.clearRect(xOf(cut) - 1.5, 0, 3, FILM_HEIGHT);
  }
  paintScores(pen, tracks.stretches, xOf, height, height - FILM_HEIGHT - 2);
  pen.fillStyle = getComputedStyle(pen.canvas).caretColor;
  for (const { start, end } of tracks.logs) {
    if (start !== null && end !== null)
      pen.fillRect(xOf(start), FILM_HEIGHT - 4, Math.max(3, xOf(end) - xOf(start)), 4);
  }
}

/**
 * @param {Playback} file
 * @param {Tracks} tracks
 */
export function paintOverview(file, tracks) {
  const { pen, width, height } = cleared(byId("overview-canvas", HTMLCanvasElement));
  paintScores(pen, tracks.stretches, (time) => (time / file.duration) * width, height, height);
}

/**
 * When the stored picture was taken that best stands for a time: one of the same shot, if there is one nearby.
 * @param {Tracks} tracks
 * @param {number} time
 */
function stillTime({ stretches, cuts }, time) {
  const index = Math.max(
    0,
    indexAt(stretches, time, (stretch) => stretch.start),
  );
  const nearby = [index, index + 1, index - 1].flatMap((each) => stretches[each]?.time ?? []);
  return nearby.find((taken) => indexAt(cuts, taken, Number) === indexAt(cuts, time, Number)) ?? nearby[0];
}

/** @param {HTMLCanvasElement} canvas */
function cleared(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  return { pen, width, height };
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {Stretch[]} stretches
 * @param {(time: number) => number} xOf
 * @param {number} bottom
 * @param {number} tallest
 */
function paintScores(pen, stretches, xOf, bottom, tallest) {
  const scores = stretches.flatMap((stretch) => stretch.score ?? []).sort((a, b) => a - b);
  const best = scores[scores.length - 1];
  const range = Math.max(best - scores[0], MIN_SCORE_RANGE);
  pen.fillStyle = getComputedStyle(pen.canvas).color;
  for (const { start, end, score } of stretches) {
    if (score === null) continue;
    const share = Math.max(0.08, (1 - (best - score) / range) ** 2);
    const left = Math.round(xOf(start));
    pen.globalAlpha = 0.3 + 0.7 * share;
    pen.fillRect(left, bottom, Math.max(1, Math.round(xOf(end)) - left), -share * tallest);
  }
  pen.globalAlpha = 1;
}

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {HTMLImageElement} image
 * @param {number} left
 * @param {number} width
 */
function paintCropped(pen, image, left, width) {
  const scale = Math.max(width / image.naturalWidth, FILM_HEIGHT / image.naturalHeight);
  const cropWidth = width / scale;
  const cropHeight = FILM_HEIGHT / scale;
  const cropLeft = (image.naturalWidth - cropWidth) / 2;
  const cropTop = (image.naturalHeight - cropHeight) / 2;
  pen.drawImage(image, cropLeft, cropTop, cropWidth, cropHeight, left, 0, width, FILM_HEIGHT);
}

/**
 * @param {string} url
 * @param {() => void} onload
 */
function thumbnail(url, onload) {
  if (images.size > MAX_IMAGES) images.clear();
  const image = images.get(url) ?? make("img", { src: url, onload });
  images.set(url, image);
  return image;
}
