// The selects of the open project, as rows that can be dragged.
import { stillUrl } from "../core/api.js";
import { button, byId, make, runShortcut, setText, signButton } from "../core/dom.js";
import { clamp, nameOf, spanText } from "../core/format.js";
import { LongList } from "../core/long-list.js";
import { play } from "../player/player.js";
import { added, changeSelect, moveSelect, removeSelects, selects } from "./store.js";

const SCROLL_ZONE = 40; // pixels from an end of the list, in which a drag scrolls it
const scroller = byId("selects", HTMLElement);
const list = new LongList(scroller, byId("selects-space", HTMLElement), (index) => rowOf(index).element);
/** @type {Map<number, Row>} */
const rows = new Map();

export function startList() {
  selects.watch((all) => {
    for (const [id, row] of rows) {
      if (!row.element.isConnected) rows.delete(id);
    }
    list.count = all.length;
    list.draw();
  });
  added.watch(() => list.reveal(list.count - 1));
}

/** @param {number} index */
function rowOf(index) {
  const select = selects.value[index];
  const row = rows.get(select.select) ?? new Row(select);
  rows.set(select.select, row);
  row.show(select, index);
  return row;
}

/** @param {number} index */
function focusRow(index) {
  if (!list.count) return;
  const inside = clamp(index, 0, list.count - 1);
  list.reveal(inside);
  rowOf(inside).opener.focus();
}

class Row {
  index = 0;
  #shownNote = "";
  opener = button("", () => play(this.select, String(this.select.select)), {
    className: "open",
    title: "Play and trim",
  });
  #image = make("img", { alt: "", draggable: false });
  #name = make("span", { className: "name" });
  #times = make("small");
  #note = make("input", { className: "note", placeholder: "Note", ariaLabel: "Note", dir: "auto" });

  /** @param {Select} select */
  constructor(select) {
    this.select = select;
    const grip = make("span", { className: "grip", title: "Drag to move, or press Alt with an arrow" }, "⠿");
    const remove = signButton("✕", "Remove this select", () => this.#remove());
    this.opener.append(make("span", { className: `picture ${select.kind}` }, this.#image), this.#name, this.#times);
    this.element = make("div", { className: "select" }, grip, this.opener, this.#note, remove);
    this.element.addEventListener("keydown", (event) => runShortcut(event, this.#actions()));
    grip.addEventListener("pointerdown", (event) => drag(this, event));
    this.#note.addEventListener("change", () =>
      changeSelect(select.select, { note: this.#note.value, note_was: this.#shownNote }),
    );
  }

  /**
   * @param {Select} select
   * @param {number} index
   */
  show(select, index) {
    this.select = select;
    this.index = index;
    const url = stillUrl(select.id, select.time);
    this.#image.hidden = select.state === "missing" || select.kind === "sound";
    if (!this.#image.hidden && this.#image.getAttribute("src") !== url) this.#image.src = url;
    const trouble = select.state !== "present" && select.state;
    const times = select.kind === "photo" ? "photo" : spanText(select, 1);
    setText(this.#name, nameOf(select.path));
    setText(this.#times, trouble ? `${trouble} · ${times}` : times);
    this.element.classList.toggle("trouble", Boolean(trouble));
    const isBeingTyped =
      document.activeElement === this.#note && ![this.#shownNote, select.note].includes(this.#note.value);
    if (isBeingTyped) return;
    this.#shownNote = select.note;
    if (this.#note.value !== select.note) this.#note.value = select.note;
  }

  #actions() {
    return {
      arrowup: () => focusRow(this.index - 1),
      arrowdown: () => focusRow(this.index + 1),
      home: () => focusRow(0),
      end: () => focusRow(list.count),
      "alt+arrowup": () => this.move((index) => index - 1),
      "alt+arrowdown": () => this.move((index) => index + 1),
      "alt+shift+arrowup": () => this.move(() => 0),
      "alt+shift+arrowdown": () => this.move(() => list.count),
      delete: () => this.#remove(),
      backspace: () => this.#remove(),
    };
  }

  /** @param {(index: number) => number} destination */
  async move(destination) {
    const id = this.select.select;
    await moveSelect(id, destination);
    focusRow(selects.value.findIndex((select) => select.select === id));
  }

  async #remove() {
    const hadFocus = document.activeElement === this.opener;
    await removeSelects([this.select.select]);
    if (hadFocus) focusRow(this.index);
  }
}

/**
 * @param {Row} row
 * @param {PointerEvent} down
 */
function drag(row, down) {
  if (down.button) return;
  down.preventDefault();
  const dragging = new AbortController();
  const { signal } = dragging;
  let pointerY = down.clientY;
  const gap = () => clamp(Math.round(list.rowAt(pointerY)), 0, list.count);
  const follow = () => {
    const { top, bottom } = scroller.getBoundingClientRect();
    const beyond = pointerY - clamp(pointerY, top + SCROLL_ZONE, bottom - SCROLL_ZONE);
    for (const each of rows.values()) {
      each.element.classList.toggle("dragged", !signal.aborted && each === row);
      each.element.classList.toggle("drop-before", !signal.aborted && each.index === gap());
      each.element.classList.toggle("drop-after", !signal.aborted && each.index === gap() - 1);
    }
    if (signal.aborted) return;
    scroller.scrollTop += (beyond * Math.abs(beyond)) / SCROLL_ZONE;
    requestAnimationFrame(follow);
  };
  /** @param {PointerEvent} event */
  const move = (event) => {
    pointerY = event.clientY;
  };
  const drop = () => {
    const to = gap();
    dragging.abort();
    row.move((index) => (to > index ? to - 1 : to));
  };
  scroller.setPointerCapture(down.pointerId); // not the row, which goes when it scrolls out of view
  scroller.addEventListener("pointermove", move, { signal });
  scroller.addEventListener("pointerup", drop, { signal });
  scroller.addEventListener("pointercancel", () => dragging.abort(), { signal });
  follow();
}
