// The side panels. On a phone each covers the results, so they start closed, and only one is open at a time.
import { byId, isNarrow } from "./dom.js";

const PANELS = ["sidebar", "ask", "project"];

/**
 * @param {string} name
 * @param {boolean} isShown
 */
export function showPanel(name, isShown) {
  if (isShown && isNarrow()) {
    for (const other of PANELS) showPanel(other, false);
  }
  byId(name, HTMLElement).hidden = !isShown;
  byId(`show-${name}`, HTMLElement).ariaExpanded = String(isShown);
  if (!isNarrow()) localStorage.setItem(`${name}-shown`, String(isShown));
}

export function startPanels() {
  for (const name of PANELS) {
    const remembered = localStorage.getItem(`${name}-shown`) ?? String(name === "sidebar");
    showPanel(name, remembered === "true" && !isNarrow());
    const toggle = () => showPanel(name, Boolean(byId(name, HTMLElement).hidden));
    byId(`show-${name}`, HTMLElement).addEventListener("click", toggle);
  }
}
