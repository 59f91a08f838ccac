// The player's controls: the match strip, and trimming.
import { $, api, clamp, clock, isShortcut, nameOf, shareOf } from "./common.js";
import * as screen from "./screen.js";
import { match, searchLike } from "./search.js";
import { add, update } from "./selects.js";

const SHORTEST = 0.04;
const dialog = $("#player"), controls = $("form", dialog), strip = $(".strip", dialog), canvas = $("canvas", strip);
let hit, select, frame;

// A select is trimmed in place; a hit is copied when it is kept.
export async function play(given, isSelect = false) {
  const opened = (hit = { ...given });
  select = isSelect ? given : null;
  $(".name", dialog).textContent = nameOf(hit.path);
  $(".path", dialog).textContent = hit.path;
  $(".said", dialog).textContent = hit.said ? `“${hit.said}”` : "";
  controls.keep.textContent = isSelect ? "Done" : "Add to selects";
  dialog.classList.toggle("photo", hit.kind === "photo");
  dialog.showModal();
  dialog.focus();
  screen.load(hit);
  showSpan();
  follow();
  drawStrip([]);
  const stretches = await api(`files/${hit.id}/stretches?${match()}`).catch(() => []);
  if (hit === opened) drawStrip(stretches);
}

function drawStrip(stretches) {
  const { width, height } = Object.assign(canvas, { width: strip.clientWidth * devicePixelRatio, height: 88 });
  const scores = stretches.map(({ score }) => score ?? 0).sort((a, b) => a - b);
  // A floor under the range keeps a file that matches evenly from looking like peaks and troughs.
  const best = scores.at(-1), range = Math.max(best - scores[0], 0.06), pen = canvas.getContext("2d");
  pen.fillStyle = getComputedStyle(canvas).color;
  for (const { start, end, score } of stretches) {
    const share = score === null ? 0.08 : Math.max(0.05, (1 - (best - score) / range) ** 2);
    const [left, right] = [start, end].map((time) => Math.round((time / hit.duration) * width));
    pen.globalAlpha = 0.3 + 0.7 * share;
    pen.fillRect(left, height, Math.max(1, right - left), -share * height);
  }
}

const percent = (time) => `${clamp((100 * time) / (hit.duration || 1), 0, 100)}%`;

function follow() {
  cancelAnimationFrame(frame);
  if (!dialog.open) return;
  $(".head", strip).style.left = percent(screen.now());
  controls.clock.value = `${clock(screen.now(), 1)} / ${clock(hit.duration)}`;
  const label = screen.isPaused() ? "Play" : "Pause";
  if (controls.play.textContent !== label) controls.play.textContent = label;
  frame = requestAnimationFrame(follow);
}

function showSpan() {
  Object.assign($(".span", strip).style, { left: percent(hit.start), width: percent(hit.end - hit.start) });
  for (const edge of ["start", "end"]) {
    $(`[data-edge=${edge}]`, strip).style.left = percent(hit[edge]);
    controls[edge].value = hit[edge];
  }
}

// An edge that passes the other takes it along, keeping the length.
function trim(edge, time) {
  if (hit.kind === "video" && Number.isFinite(time)) {
    const length = hit.end - hit.start, rounded = (value) => Number(clamp(value, 0, hit.duration).toFixed(3));
    hit[edge] = rounded(edge === "start" ? Math.min(time, hit.duration - SHORTEST) : Math.max(time, SHORTEST));
    if (hit.end <= hit.start) {
      if (edge === "start") hit.end = rounded(hit.start + length);
      else hit.start = rounded(hit.end - length);
    }
    if (hit.time < hit.start || hit.time >= hit.end) hit.time = hit.start;
    if (select) update(select, hit);
  }
  showSpan();
}

const skip = (seconds) => hit.kind === "video" && screen.seek(clamp(screen.now() + seconds, 0, hit.duration - SHORTEST));
const actions = {
  " ": (controls.play.onclick = () => screen.pause(!screen.isPaused())),
  i: (controls.markIn.onclick = () => trim("start", screen.now())),
  o: (controls.markOut.onclick = () => trim("end", screen.now())),
  s: (controls.keep.onclick = () => (select || add(hit), dialog.close())),
  m: (controls.similar.onclick = () => (searchLike(hit.id, screen.now()), dialog.close())),
  arrowleft: () => skip(-1),
  arrowright: () => skip(1),
  ",": () => (screen.pause(true), skip(-SHORTEST)),
  ".": () => (screen.pause(true), skip(SHORTEST)),
};
dialog.onkeydown = (event) => {
  const action = isShortcut(event) && actions[event.key.toLowerCase()];
  if (action) event.preventDefault(), action();
};
dialog.onclose = () => dialog.open || screen.unload();
for (const edge of ["start", "end"]) controls[edge].onchange = () => trim(edge, controls[edge].valueAsNumber);

strip.onpointerdown = (down) => {
  const { edge } = down.target.dataset, timeOf = (event) => shareOf(event, strip) * hit.duration;
  strip.setPointerCapture(down.pointerId);
  strip.onpointermove = edge ? (event) => trim(edge, timeOf(event)) : null;
  strip.onpointerup = (event) => {
    strip.onpointermove = strip.onpointerup = null;
    screen.seek(Math.min(edge ? hit[edge] : timeOf(event), hit.duration - SHORTEST));
  };
};
