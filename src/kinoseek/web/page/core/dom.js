// Finding and making elements. Text from a file or a user becomes a text node or a property, never markup.

/**
 * @template {Element} Kind
 * @param {string} id
 * @param {new () => Kind} kind
 * @returns {Kind}
 */
export function byId(id, kind) {
  const element = document.getElementById(id);
  if (!(element instanceof kind)) throw new TypeError(`The page has no ${kind.name} called ${id}.`);
  return element;
}

/**
 * A new element. Children that are empty or false are left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} [properties]
 * @param {...(Node | string | false | null | undefined)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const child of children) {
    if (child) element.append(child);
  }
  return element;
}

/**
 * A button that ignores the second click of a double click, which would hit whatever has taken its place.
 * @param {string} text
 * @param {() => unknown} action
 * @param {Partial<HTMLButtonElement>} [properties]
 */
export function button(text, action, properties = {}) {
  const element = make("button", { type: "button", ...properties }, text);
  element.addEventListener("click", (event) => {
    event.stopPropagation();
    if (event.detail < 2) action();
  });
  return element;
}

/**
 * A button that shows only a sign, and so needs a name.
 * @param {string} sign
 * @param {string} name
 * @param {() => unknown} action
 * @param {string} [className]
 */
export function signButton(sign, name, action, className = "quiet") {
  return button(sign, action, { className, title: name, ariaLabel: name });
}

/**
 * Give a parent these children, leaving in place those that it has already, so that they keep focus and hover.
 * @param {Element} parent
 * @param {Element[]} children
 */
export function setChildren(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) {
    if (!wanted.has(child)) child.remove();
  }
  children.forEach((child, index) => {
    if (parent.children[index] !== child) parent.insertBefore(child, parent.children[index] ?? null);
  });
}

/**
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @param {KeyboardEvent} event */
export function isTyping(event) {
  const fields = "input:not([type=checkbox]), select, textarea";
  return event.target instanceof Element && event.target.matches(fields);
}

/**
 * Run the action for a key, which is named like "s", "space", "shift+arrowleft" or "mod+z".
 * @param {KeyboardEvent} event
 * @param {Record<string, () => unknown>} actions
 */
export function runShortcut(event, actions) {
  const key = event.key === " " ? "space" : event.key.toLowerCase();
  const pressesControl = event.target instanceof Element && event.target.matches("button, summary, a, input");
  if (isTyping(event) || event.defaultPrevented || (pressesControl && ["space", "enter"].includes(key))) return;
  const held = `${event.ctrlKey || event.metaKey ? "mod+" : ""}${event.altKey ? "alt+" : ""}`;
  const action = (event.shiftKey && actions[`${held}shift+${key}`]) || actions[held + key];
  if (!action) return;
  event.preventDefault();
  action();
}

/**
 * How far along an element's width the pointer is, from 0 to 1.
 * @param {MouseEvent} event
 * @param {Element} element
 */
export function shareOf(event, element) {
  const { left, width } = element.getBoundingClientRect();
  return Math.min(Math.max((event.clientX - left) / width, 0), 1);
}

/** @param {string} url */
export function download(url) {
  make("a", { href: url, download: "" }).click();
}

/** Dialogs that open over others come later in the page. */
export function topDialog() {
  return [...document.querySelectorAll("dialog[open]")].at(-1);
}

export function isNarrow() {
  return matchMedia("(max-width: 820px)").matches;
}
