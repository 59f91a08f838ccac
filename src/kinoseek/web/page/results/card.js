// One hit or file as a thumbnail.
import { get, stillUrl } from "../core/api.js";
import { make, runShortcut, shareOf, signButton } from "../core/dom.js";
import { clock, counted, dayText, indexAt, nameOf, spanText } from "../core/format.js";
import { logMoments } from "../logging/dialog.js";
import { play } from "../player/player.js";
import { addSelects, selectOf, toggleSelect } from "../projects/store.js";
import { likeMoment } from "../search/example.js";
import { chooseUpTo, chosenOr, isChosen, toggleChosen } from "./choosing.js";
import { confidenceText, evidenceElement } from "./evidence.js";

const SCRUB_SECONDS = 30; // on each side of a hit, so that hovering over a long file stays near it

export class Card {
  element = make("article", { className: "card", tabIndex: -1 });
  index = 0;
  #image = make("img", { alt: "", draggable: false });
  #time = make("span", { className: "badge time" });
  #scrubBar = make("i", { className: "scrub" });
  #keep = signButton("+", "Add to the project (S)", () => toggleSelect(this.moment), "keep");
  #tick = signButton("✓", "Choose, to work on several at once (X)", () => toggleChosen(this), "tick");
  /** @type {Promise<Stretch[]> | undefined} */
  #stretches;

  /** @param {Hit | ListedFile} moment */
  constructor(moment) {
    this.moment = moment;
    const picture = this.#picture();
    this.element.append(picture, ...caption(moment));
    this.element.ariaLabel = nameOf(moment.path);
    this.element.classList.toggle("weak", "weak" in moment && moment.weak);
    this.element.addEventListener("click", (event) => this.#click(event));
    this.element.addEventListener("keydown", (event) => runShortcut(event, this.#actions()));
    if (moment.kind === "video") {
      picture.addEventListener("pointermove", (event) => this.#scrub(event, picture));
      picture.addEventListener("pointerleave", () => this.#rest());
    }
    this.#rest();
    this.showMarks();
  }

  /** Show whether it is in the project, and whether it is chosen. */
  showMarks() {
    const isKept = Boolean(selectOf(this.moment));
    this.#keep.ariaPressed = String(isKept);
    this.#keep.textContent = isKept ? "✓" : "+";
    this.#tick.ariaPressed = String(isChosen(this.moment));
  }

  #picture() {
    const { kind, offline } = this.moment;
    const similar = kind !== "sound" && signButton("≈", "More like this (M)", () => this.#searchAlike(), "similar");
    for (const control of [this.#keep, this.#tick, similar]) {
      if (control) control.tabIndex = -1;
    }
    return make(
      "div",
      { className: `picture ${kind}` },
      kind !== "sound" && this.#image,
      offline && make("span", { className: "badge flag" }, "offline"),
      this.#time,
      this.#scrubBar,
      this.#tick,
      similar,
      this.#keep,
    );
  }

  #actions() {
    return {
      enter: () => play(this.moment),
      space: () => play(this.moment),
      s: () => (isChosen(this.moment) ? addSelects(chosenOr(this.moment)) : toggleSelect(this.moment)),
      t: () => logMoments(chosenOr(this.moment)),
      m: () => this.#searchAlike(),
      x: () => toggleChosen(this),
      "shift+x": () => chooseUpTo(this),
    };
  }

  /** @param {MouseEvent} event */
  #click(event) {
    if (event.shiftKey) chooseUpTo(this);
    else if (event.ctrlKey || event.metaKey) toggleChosen(this);
    else play(this.moment);
  }

  #searchAlike() {
    if (this.moment.kind !== "sound") likeMoment(this.moment.id, this.moment.time);
  }

  #rest() {
    const { moment } = this;
    const hasNoPicture = moment.kind === "sound" || (moment.offline && moment.still === null);
    if (!hasNoPicture) this.#image.src = moment.still ?? stillUrl(moment.id, moment.time);
    if (moment.kind !== "photo") this.#time.textContent = "day" in moment ? clock(moment.duration) : spanText(moment);
    this.#scrubBar.style.width = "0";
  }

  /**
   * @param {PointerEvent} event
   * @param {HTMLElement} picture
   */
  async #scrub(event, picture) {
    if (event.pointerType === "touch") return;
    const { id, start, end, duration } = this.moment;
    this.#stretches ??= get(`files/${id}/stretches`).catch(() => []);
    const stretches = await this.#stretches;
    if (!stretches.length || !picture.matches(":hover")) return;
    const from = Math.max(0, start - SCRUB_SECONDS);
    const to = Math.min(duration, end + SCRUB_SECONDS);
    const share = shareOf(event, picture);
    const time = from + share * (to - from);
    const index = indexAt(stretches, time, (stretch) => stretch.start);
    const url = stillUrl(id, stretches[Math.max(0, index)].time);
    if (this.#image.getAttribute("src") !== url) this.#image.src = url;
    this.#time.textContent = clock(time);
    this.#scrubBar.style.width = `${100 * share}%`;
  }
}

/** @param {Hit | ListedFile} moment */
function caption(moment) {
  const name = make("span", { className: "name", title: moment.path }, nameOf(moment.path));
  if ("day" in moment) {
    return [make("p", { className: "caption" }, name, moment.day && make("small", {}, dayText(moment.day)))];
  }
  const { copies, evidence } = moment;
  const copiesTitle = `${counted(copies.length + 1, "place")}:\n${[moment.path, ...copies].join("\n")}`;
  const places = copies.length > 0 && make("small", { title: copiesTitle }, `×${copies.length + 1}`);
  const confidence = make("small", { title: "How likely this is to be right" }, confidenceText(moment));
  const withWords = evidence.filter((each) => each.text).slice(0, 2);
  return [make("p", { className: "caption" }, name, places, confidence), ...withWords.map(evidenceElement)];
}
