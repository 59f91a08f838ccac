import { make, setChildren } from "./dom.js";

const MAX_HEIGHT = 8_000_000; // browsers cannot lay out much more, so a longer list scrolls faster instead
const SPARE_ROWS = 2;

/**
 * A list or grid of any length, of which only the rows in view exist. Its styles give all rows one height.
 */
export class LongList {
  /** The grid that holds the visible items. */
  items = make("div", { className: "rows" });
  count = 0;
  #scroller;
  #space;
  #itemAt;

  /**
   * @param {HTMLElement} scroller
   * @param {HTMLElement} space An element within the scroller, which is made as tall as the whole list.
   * @param {(index: number) => HTMLElement} itemAt
   */
  constructor(scroller, space, itemAt) {
    this.#scroller = scroller;
    this.#space = space;
    this.#itemAt = itemAt;
    space.append(this.items);
    scroller.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(scroller);
  }

  draw() {
    if (!this.#space.checkVisibility()) return;
    this.#space.style.height = `${Math.min(this.#layout().height, MAX_HEIGHT)}px`;
    const { columns, rowHeight, scrolled, offset } = this.#layout();
    const firstRow = Math.max(0, Math.floor(offset / rowHeight) - SPARE_ROWS);
    const lastRow = Math.ceil((offset + this.#scroller.clientHeight) / rowHeight) + SPARE_ROWS;
    const first = Math.min(firstRow * columns, this.count);
    const length = Math.min(lastRow * columns, this.count) - first;
    const shown = Array.from({ length }, (_, index) => this.#itemAt(first + index));
    this.items.style.translate = `0 ${firstRow * rowHeight + scrolled - offset}px`;
    setChildren(this.items, shown);
  }

  /**
   * Scroll just enough to show an item, and give its element.
   * @param {number} index
   */
  reveal(index) {
    this.draw();
    const { columns, rowHeight, offset, speed } = this.#layout();
    const top = Math.floor(index / columns) * rowHeight;
    const below = top + rowHeight - offset - this.#scroller.clientHeight;
    if (top < offset) this.#scroller.scrollTop += Math.floor((top - offset) / speed);
    else if (below > 0) this.#scroller.scrollTop += Math.ceil(below / speed);
    this.draw();
    return this.#itemAt(index);
  }

  /**
   * The row at a height in the window, as a fraction.
   * @param {number} clientY
   */
  rowAt(clientY) {
    const { rowHeight, offset } = this.#layout();
    return (clientY - this.#scroller.getBoundingClientRect().top + offset) / rowHeight;
  }

  #layout() {
    const style = getComputedStyle(this.items);
    const columns = style.gridTemplateColumns.split(" ").length;
    const rowHeight = Number.parseFloat(style.gridAutoRows) + (Number.parseFloat(style.rowGap) || 0);
    const height = Math.ceil(this.count / columns) * rowHeight;
    const view = this.#scroller.clientHeight;
    const scrolled = this.#scroller.getBoundingClientRect().top - this.#space.getBoundingClientRect().top;
    const speed = height > MAX_HEIGHT ? (height - view) / (MAX_HEIGHT - view) : 1;
    const offset = scrolled + Math.min(Math.max(scrolled, 0), MAX_HEIGHT - view) * (speed - 1);
    return { columns, rowHeight, height, scrolled, speed, offset };
  }
}
