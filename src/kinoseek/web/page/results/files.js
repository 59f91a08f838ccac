import { get } from "../core/api.js";
import { byId, make } from "../core/dom.js";
import { counted } from "../core/format.js";
import { LongList } from "../core/long-list.js";
import { apiFields } from "../search/filters.js";
import { Card } from "./card.js";

/** @import { Place } from "../core/place.js" */

const PAGE = 60;
const MAX_PAGES_KEPT = 20;
const MAX_FILES_A_REQUEST = 1000;

/** The files that pass the filters, newest first. Pages of them are fetched as they scroll into view. */
export class FileGrid {
  hasMore = false;
  ending = "";
  /** @type {string[]} */
  advice = [];
  #list = new LongList(byId("main", HTMLElement), byId("files", HTMLElement), (index) => this.#elementAt(index));
  grid = this.#list.items;
  /** @type {Place} */
  #fields = {};
  /** @type {Map<number, Card[]>} */
  #pages = new Map();
  /** @type {Map<number, HTMLElement>} Stand-ins for the cards of pages that are on their way. */
  #blanks = new Map();
  #isFetching = false;

  get count() {
    return this.#list.count;
  }

  get cards() {
    return [...this.#pages.values()].flat();
  }

  get summary() {
    return this.count ? `${counted(this.count, "file")}, newest first` : "";
  }

  /**
   * Fetch the first page. Gives a function that shows it.
   * @param {Place} fields
   */
  async load(fields) {
    const listing = await fetchFiles(fields, 0, PAGE, true);
    return () => {
      this.#fields = fields;
      this.#pages = new Map();
      this.#keep(0, listing);
    };
  }

  clear() {
    this.#pages = new Map();
    this.#list.count = 0;
    this.#list.draw();
  }

  /** @param {number} index */
  reveal(index) {
    return this.#list.reveal(index);
  }

  /**
   * @param {number} first
   * @param {number} after
   */
  async momentsBetween(first, after) {
    const loaded = this.cards.filter((card) => first <= card.index && card.index < after);
    if (loaded.length === after - first) return loaded.sort((a, b) => a.index - b.index).map((card) => card.moment);
    const moments = [];
    for (let offset = first; offset < after; offset += MAX_FILES_A_REQUEST) {
      const listing = await fetchFiles(this.#fields, offset, Math.min(after - offset, MAX_FILES_A_REQUEST), false);
      moments.push(...listing.files);
    }
    return moments;
  }

  /** @param {number} index */
  #elementAt(index) {
    const page = this.#pages.get(Math.floor(index / PAGE));
    const card = page?.[index % PAGE];
    if (card) return card.element;
    if (!page) this.#fetchPage(Math.floor(index / PAGE));
    const blank = this.#blanks.get(index) ?? make("article", { className: "card blank", tabIndex: -1 });
    blank.dataset.index = String(index);
    this.#blanks.set(index, blank);
    return blank;
  }

  /**
   * One at a time, so that a long drag of the scroll bar leaves no queue. Showing a page asks for the next.
   * @param {number} number
   */
  async #fetchPage(number) {
    if (this.#isFetching) return;
    const pages = this.#pages;
    this.#isFetching = true;
    const listing = await fetchFiles(this.#fields, number * PAGE, PAGE, true).finally(() => {
      this.#isFetching = false;
    });
    if (pages === this.#pages) this.#keep(number, listing);
    else this.#list.draw();
  }

  /**
   * @param {number} number
   * @param {FileListing} listing
   */
  #keep(number, { total, files }) {
    const cards = files.map((file, offset) => Object.assign(new Card(file), { index: number * PAGE + offset }));
    const focused = cards.find((card) => this.#blanks.get(card.index) === document.activeElement);
    this.#pages.set(number, cards);
    for (const kept of this.#pages.keys()) {
      if (Math.abs(kept - number) > MAX_PAGES_KEPT / 2) this.#pages.delete(kept);
    }
    for (const [index, blank] of this.#blanks) {
      if (!blank.isConnected) this.#blanks.delete(index);
    }
    this.#list.count = total;
    this.#list.draw();
    focused?.element.focus({ preventScroll: true });
  }
}

/**
 * @param {Place} fields
 * @param {number} offset
 * @param {number} limit
 * @param {boolean} stills
 * @returns {Promise<FileListing>}
 */
function fetchFiles(fields, offset, limit, stills) {
  return get("files", { ...apiFields(fields), offset, limit, stills });
}
