// The panel in which questions are asked of the footage. Its conversation lasts as long as the tab.
import { get, messageOf, send, stillUrl } from "../core/api.js";
import { button, byId, make } from "../core/dom.js";
import { nameOf, spanText } from "../core/format.js";
import { showPanel } from "../core/panels.js";
import { place } from "../core/place.js";
import { play } from "../player/player.js";
import { activeFilters, apiFields, FILTERS } from "../search/filters.js";

const MAX_ANSWERS_KEPT = 50;
const NOT_ABOUT_FILES = ["said", "text", "per"]; // these fields of the address shape a search, and narrow no question
const field = byId("ask-field", HTMLInputElement);
const turns = byId("turns", HTMLElement);
const submit = byId("ask-submit", HTMLButtonElement);

/** @type {{answers: Answer[], file: {id: string, path: string} | null}} */
let conversation = JSON.parse(sessionStorage.getItem("conversation") ?? "null") ?? { answers: [], file: null };
/** @type {AbortController | null} */
let waiting = null;

export function startAskPanel() {
  byId("ask-form", HTMLFormElement).addEventListener("submit", (event) => {
    event.preventDefault();
    if (!waiting && field.value.trim()) ask(field.value.trim());
  });
  byId("show-ask", HTMLElement).addEventListener("click", () => field.focus());
  byId("ask-anew", HTMLElement).addEventListener("click", () => begin(null));
  place.watch(showScope);
  turns.replaceChildren(...conversation.answers.map(answerElement));
  showScope();
  showAnswerer();
}

/** @param {Moment} moment */
export function askAbout({ id, path }) {
  showPanel("ask", true);
  begin({ id, path });
}

/** @param {typeof conversation.file} file */
function begin(file) {
  waiting?.abort();
  conversation = { answers: [], file };
  remember();
  turns.replaceChildren();
  showScope();
  field.focus();
}

/** @param {string} question */
async function ask(question) {
  const own = new AbortController();
  const stop = button("Stop", () => own.abort(), { className: "quiet" });
  const turn = turnElement(question, make("p", { className: "pending" }, "Looking at the footage…", stop));
  const scope = conversation.file ? { file: conversation.file.id } : apiFields(filters());
  const after = conversation.answers.at(-1)?.id;
  waiting = own;
  submit.disabled = true;
  field.value = "";
  turns.append(turn);
  turn.scrollIntoView();
  try {
    /** @type {Answer} */
    const answer = await send("POST", "questions", { question, after, ...scope }, own.signal);
    conversation.answers.push(answer);
    remember();
    turn.replaceWith(answerElement(answer));
  } catch (error) {
    if (own.signal.aborted) turn.remove();
    else turn.replaceWith(turnElement(question, make("p", { className: "note" }, messageOf(error))));
    field.value ||= question;
  }
  waiting = null;
  submit.disabled = false;
  turns.lastElementChild?.scrollIntoView();
}

/** Without the thumbnails, which would soon fill the browser's allowance. */
function remember() {
  const kept = { ...conversation, answers: conversation.answers.slice(-MAX_ANSWERS_KEPT) };
  const text = JSON.stringify(kept, (name, value) => (name === "still" ? undefined : value));
  sessionStorage.setItem("conversation", text);
}

function filters() {
  const names = activeFilters(place.value).filter((name) => !NOT_ABOUT_FILES.includes(name));
  return Object.fromEntries(names.map((name) => [name, place.value[name]]));
}

function showScope() {
  const labels = Object.entries(filters()).map(([name, value]) => FILTERS[name](value));
  const scope = conversation.file ? nameOf(conversation.file.path) : labels.join(", ") || "the whole library";
  byId("ask-scope", HTMLElement).textContent = `Ask about ${scope}`;
}

async function showAnswerer() {
  /** @type {{model: string, host: string | null}} */
  const { model, host } = await get("questions");
  const where = host ? `at ${host}, which is sent the sources' frames and words` : "on this computer";
  byId("answerer", HTMLElement).textContent = `${nameOf(model)} answers, ${where}. Check it against the sources.`;
}

/** @param {Answer} answer */
function answerElement({ question, answer, sources, notes }) {
  return turnElement(
    question,
    make("p", { className: "answer", dir: "auto" }, answer),
    make("div", { className: "sources" }, ...sources.map(sourceElement)),
    ...notes.map((note) => make("small", {}, note)),
  );
}

/**
 * @param {string} question
 * @param {HTMLElement[]} reply
 */
function turnElement(question, ...reply) {
  return make("li", {}, make("p", { className: "asked", dir: "auto" }, question), ...reply);
}

/** @param {Hit} hit */
function sourceElement(hit) {
  const image = hit.kind !== "sound" && make("img", { alt: "", src: hit.still ?? stillUrl(hit.id, hit.time) });
  const element = button("", () => play(hit), { className: "source", title: hit.path });
  element.append(
    make("span", { className: `picture ${hit.kind}` }, image),
    make("span", { className: "name" }, nameOf(hit.path)),
    make("small", {}, hit.kind === "photo" ? "photo" : spanText(hit)),
  );
  return element;
}
