// The player's dialog. It is open whenever the address has `play`, so Back closes it and a reload keeps it.
import { get, messageOf } from "../core/api.js";
import { byId } from "../core/dom.js";
import { nameOf } from "../core/format.js";
import { amend, go, goBack, place, rememberedPosition } from "../core/place.js";
import { logMoments } from "../logging/dialog.js";
import { addSelects, changeSelect } from "../projects/store.js";
import { likeMoment } from "../search/example.js";
import { drawControls, startControls } from "./controls.js";
import { Deck } from "./deck.js";
import { showNote, showPhoto, showPoster } from "./screen.js";
import { clearSide, showSide } from "./side.js";
import { drawStrip, openStrip } from "./strip.js";
import { followTranscript } from "./transcript.js";

const PLAY = /^([0-9a-f]{16})@([\d.]+)-([\d.]+)$/;
const dialog = byId("player", HTMLDialogElement);

/** @type {{play: string, moment: Moment, deck: Deck | null} | null} */
let open = null;
/** @type {Moment | null} The last one that was clicked, of which more is known than the address says. */
let clicked = null;
let drawing = 0;

/**
 * @param {Moment} moment
 * @param {string} [select] If it is a select, which is then trimmed in place.
 */
export function play(moment, select = "") {
  clicked = moment;
  go({ play: playField(moment.id, moment), select }, { ...rememberedPosition(), openedPlayer: true });
}

/** @param {(moment: Moment) => void} askAbout */
export function startPlayer(askAbout) {
  const ask = () => {
    const moment = open?.moment;
    dialog.close();
    if (moment) askAbout(moment);
  };
  startControls(() => open?.deck ?? null, { s: keep, m: searchAlike, t: log, a: ask });
  dialog.addEventListener("close", leave);
  place.watch(followPlace);
  followPlace();
}

/**
 * @param {string} id
 * @param {Span} span
 */
function playField(id, span) {
  return `${id}@${Number(span.start.toFixed(6))}-${Number(span.end.toFixed(6))}`;
}

function followPlace() {
  const field = place.value.play ?? "";
  if (field === (open?.play ?? "")) return;
  open?.deck?.close();
  open = null;
  cancelAnimationFrame(drawing);
  openStrip(null);
  clearSide();
  const found = PLAY.exec(field);
  if (!found) return dialog.close();
  const [, id, start, end] = found;
  const isClicked = clicked && playField(clicked.id, clicked) === field;
  /** @type {Moment} */
  const addressed = { id, start: Number(start), end: Number(end), time: Number(start), path: "", kind: "video" };
  load(field, (isClicked && clicked) || addressed);
}

/**
 * @param {string} field
 * @param {Moment} moment
 */
async function load(field, moment) {
  const own = { play: field, moment, deck: /** @type {Deck | null} */ (null) };
  open = own;
  showHeading(moment);
  showPoster(moment);
  dialog.classList.add("loading");
  if (!dialog.open) dialog.showModal();
  dialog.focus();
  /** @type {Playback} */
  let file;
  try {
    file = await get(`files/${moment.id}`);
  } catch (error) {
    if (open === own) showNote(messageOf(error));
    return;
  }
  if (open !== own) return;
  own.moment = { ...moment, path: file.path, kind: file.kind };
  showHeading(own.moment);
  dialog.classList.remove("loading");
  if (file.kind === "photo") {
    showPhoto(file);
  } else {
    own.deck = new Deck(file, { start: moment.start, end: moment.end }, saveTrim);
    openStrip(own.deck);
    drawing = requestAnimationFrame(draw);
  }
  showSide(file, own.moment, own.deck);
}

/** @param {Moment} moment */
function showHeading(moment) {
  byId("player-title", HTMLElement).textContent = nameOf(moment.path);
  byId("keep", HTMLElement).textContent = place.value.select ? "Done" : "Add to project";
  dialog.dataset.kind = moment.kind;
}

/** @param {number} now */
function draw(now) {
  if (!open?.deck) return;
  drawing = requestAnimationFrame(draw);
  open.deck.tick(now);
  drawControls(open.deck);
  drawStrip();
  followTranscript();
}

function leave() {
  if (dialog.open || !place.value.play) return;
  open?.deck?.close();
  if (rememberedPosition().openedPlayer) goBack();
  else amend({ play: "", select: "" });
}

/**
 * Only an edge that has moved is sent, as another tab may have moved the other.
 * @param {Span} span
 * @param {Span} before
 */
function saveTrim(span, before) {
  if (!open) return;
  open.play = playField(open.moment.id, span);
  amend({ play: open.play });
  const start = span.start === before.start ? undefined : span.start;
  const end = span.end === before.end ? undefined : span.end;
  if (place.value.select && (start ?? end) !== undefined) changeSelect(Number(place.value.select), { start, end });
}

/** The open moment, once every key that was pressed has had its effect on In and Out. */
async function markedMoment() {
  if (!open) return null;
  const { moment, deck } = open;
  await deck?.settled();
  const { start, end } = deck?.span ?? moment;
  return { ...moment, start, end, time: start <= moment.time && moment.time < end ? moment.time : start };
}

/** The player stays open, as one take often gives several selects. */
async function keep() {
  const isSelect = Boolean(place.value.select);
  const moment = await markedMoment();
  if (isSelect) dialog.close();
  else if (moment) await addSelects([moment]);
}

async function searchAlike() {
  await open?.deck?.settled();
  if (open && open.moment.kind !== "sound") likeMoment(open.moment.id, open.deck?.time ?? 0);
}

async function log() {
  const moment = await markedMoment();
  open?.deck?.pause();
  if (moment) logMoments([moment]);
}
