// Beside the player: why the hit matched, the transcript, what is logged, and the file's details.
import { get } from "../core/api.js";
import { button, byId, make } from "../core/dom.js";
import { clock } from "../core/format.js";
import { place } from "../core/place.js";
import { whenChanged } from "../core/status.js";
import { logRows } from "../logging/entries.js";
import { confidenceText, evidenceElement } from "../results/evidence.js";
import { showTracks } from "./strip.js";
import { showTranscript } from "./transcript.js";

/** @import { Deck } from "./deck.js" */

/** @type {{file: Playback, deck: Deck | null} | null} */
let shown = null;

export function clearSide() {
  shown = null;
  showTranscript(null, []);
  for (const name of ["why", "transcript", "logs", "details"]) byId(`${name}-section`, HTMLElement).hidden = true;
}

/**
 * @param {Playback} file
 * @param {Moment | Hit} moment
 * @param {Deck | null} deck
 */
export function showSide(file, moment, deck) {
  shown = { file, deck };
  if ("evidence" in moment && moment.evidence.length) showWhy(moment, deck);
  showDetails(file);
  showLogs();
  if (!deck) return;
  const { q, like } = place.value;
  load("stretches", { q, like }, (/** @type {Stretch[]} */ stretches) => showTracks({ stretches }));
  load("cuts", {}, (/** @type {number[]} */ cuts) => showTracks({ cuts }));
  load("transcript", {}, (/** @type {Line[]} */ lines) => {
    showTranscript(deck, lines);
    byId("transcript-section", HTMLElement).hidden = !lines.length;
  });
}

/**
 * @template Track
 * @param {string} name
 * @param {import("../core/api.js").Query} query
 * @param {(track: Track) => void} show Not called if another file has been opened meanwhile.
 */
async function load(name, query, show) {
  const own = shown;
  if (!own) return;
  /** @type {Track} */
  const track = await get(`files/${own.file.id}/${name}`, query);
  if (shown === own) show(track);
}

/**
 * @param {Hit} hit
 * @param {Deck | null} deck
 */
function showWhy(hit, deck) {
  const rows = hit.evidence.map((evidence) => {
    const { time } = evidence;
    const jump = deck && time !== null && button(clock(time), () => deck.jump(() => time), { className: "quiet" });
    return make("li", {}, evidenceElement(evidence), jump);
  });
  byId("why", HTMLElement).replaceChildren(...rows);
  byId("why-confidence", HTMLElement).textContent = confidenceText(hit);
  byId("why-section", HTMLElement).hidden = false;
}

function showLogs() {
  load("logs", {}, (/** @type {Log[]} */ logs) => {
    const deck = shown?.deck;
    byId("logs", HTMLElement).replaceChildren(...logRows(logs, (span) => deck?.markSpan(span)));
    byId("logs-section", HTMLElement).hidden = !logs.length;
    showTracks({ logs });
  });
}

/** @param {Playback} file */
function showDetails(file) {
  const rows = [["Path", file.path], ...file.copies.map((path) => ["Copy", path]), ...Object.entries(file.details)];
  const elements = rows.flatMap(([name, value]) => [make("dt", {}, name), make("dd", {}, value)]);
  byId("details", HTMLElement).replaceChildren(...elements);
  byId("details-section", HTMLElement).hidden = false;
}

whenChanged(["revision"], showLogs);
