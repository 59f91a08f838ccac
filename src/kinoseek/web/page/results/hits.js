import { apiUrl, request } from "../core/api.js";
import { byId, setChildren } from "../core/dom.js";
import { counted } from "../core/format.js";
import { apiFields } from "../search/filters.js";
import { Card } from "./card.js";

/** @import { Place } from "../core/place.js" */

export const FIRST_HITS = 30;
const MAX_HITS_A_REQUEST = 1000;
const MAX_HITS = 10_000;
const grid = byId("hits", HTMLElement);

/** The ranked hits of a query. */
export class HitGrid {
  grid = grid;
  /** @type {Card[]} */
  cards = [];
  hasMore = false;
  /** @type {string[]} What the server has to say of the search, such as that some files have no transcript. */
  notes = [];

  get count() {
    return this.cards.length;
  }

  get summary() {
    if (!this.count) return "";
    const strong = this.cards.filter((card) => !("weak" in card.moment && card.moment.weak)).length;
    if (strong < this.count) return `${counted(strong, "good hit")}, then weak ones`;
    return this.hasMore ? `The best ${counted(this.count, "hit")}` : counted(this.count, "hit");
  }

  get advice() {
    const isAllWeak = this.count && this.cards.every((card) => "weak" in card.moment && card.moment.weak);
    const weak = "Nothing matches well; these are only the nearest. Try other words, or loosen the filters.";
    return [...(isAllWeak ? [weak] : []), ...this.notes];
  }

  get ending() {
    return this.count >= MAX_HITS
      ? `These are the best ${counted(MAX_HITS, "hit")}. Add a filter to reach others.`
      : "";
  }

  /**
   * Fetch the first `count` hits. Gives a function that shows them.
   * @param {Place} fields
   * @param {number} count
   * @param {boolean} [extend] Keep the hits that are shown, and fetch only those after them.
   */
  async load(fields, count, extend = false) {
    const wanted = Math.min(count, MAX_HITS);
    const hits = extend ? this.cards.map((card) => /** @type {Hit} */ (card.moment)) : [];
    let notes = [];
    let isAtEnd = false;
    while (hits.length < wanted && !isAtEnd) {
      const top = Math.min(wanted - hits.length, MAX_HITS_A_REQUEST);
      const response = await request(
        apiUrl("search", { ...apiFields(fields), offset: hits.length, top, stills: true }),
      );
      /** @type {Hit[]} */
      const page = await response.json();
      hits.push(...page);
      notes = JSON.parse(response.headers.get("Kinoseek-Notes") ?? "[]");
      isAtEnd = page.length < top;
    }
    return () => {
      this.hasMore = !isAtEnd && hits.length < MAX_HITS;
      this.notes = notes;
      this.#show(hits);
    };
  }

  clear() {
    this.hasMore = false;
    this.notes = [];
    this.#show([]);
  }

  /** @param {number} index */
  reveal(index) {
    return this.cards[index].element;
  }

  /**
   * @param {number} first
   * @param {number} after
   */
  async momentsBetween(first, after) {
    return this.cards.slice(first, after).map((card) => card.moment);
  }

  /**
   * Many hits outlast a keystroke, and their cards need not be made, nor their pictures decoded, again.
   * @param {Hit[]} hits
   */
  #show(hits) {
    const earlier = new Map(this.cards.map((card) => [lookOf(/** @type {Hit} */ (card.moment)), card]));
    this.cards = hits.map((hit, index) => {
      const card = earlier.get(lookOf(hit)) ?? new Card(hit);
      earlier.delete(lookOf(hit));
      card.moment = hit;
      card.index = index;
      return card;
    });
    const elements = this.cards.map((card) => card.element);
    setChildren(grid, elements);
  }
}

/** @param {Hit} hit */
function lookOf({ id, path, start, end, time, weak, offline, confidence, evidence, copies }) {
  return JSON.stringify([id, path, start, end, time, weak, offline, confidence.toFixed(2), evidence, copies]);
}
