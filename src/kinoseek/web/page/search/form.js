// The search box and the filters. They show the address, and change it.
import { get } from "../core/api.js";
import { button, byId, make } from "../core/dom.js";
import { go, place, stopTyping, type } from "../core/place.js";
import { whenChanged } from "../core/status.js";
import { activeFilters, cleared, FILTERS } from "./filters.js";

export const box = byId("query", HTMLInputElement);
const fields = [box, ...byId("filters", HTMLElement).querySelectorAll("input, select")].filter(
  (field) => field instanceof HTMLInputElement || field instanceof HTMLSelectElement,
);

export function startForm() {
  for (const field of fields) {
    const isTyped = field instanceof HTMLInputElement;
    field.addEventListener("input", () =>
      isTyped ? type(field.name, field.value) : go({ [field.name]: field.value }),
    );
    field.addEventListener("blur", stopTyping);
  }
  byId("search", HTMLFormElement).addEventListener("submit", (event) => event.preventDefault());
  place.watch(showPlace);
  whenChanged(["files", "waiting", "revision"], loadFacets);
  showPlace();
  loadFacets();
}

function showPlace() {
  for (const field of fields) {
    const value = place.value[field.name] ?? "";
    if (field.value !== value) field.value = value;
  }
  const words = place.value.q || place.value.said || place.value.text;
  document.title = words ? `${words} · kinoseek` : "kinoseek";
  showChips();
}

function showChips() {
  const active = activeFilters(place.value);
  const chips = active.map((name) => {
    const label = FILTERS[name](place.value[name]);
    const properties = { className: "chip", title: place.value[name], ariaLabel: `Remove the filter ${label}` };
    return button(label, () => go(cleared([name])), properties);
  });
  if (active.length > 1) chips.push(button("Clear filters", () => go(cleared(active)), { className: "quiet" }));
  byId("chips", HTMLElement).replaceChildren(...chips);
}

/** The choices of a filter are what the library holds. One with no choices is hidden. */
async function loadFacets() {
  /** @type {Facets} */
  const facets = await get("facets");
  for (const [name, choices] of Object.entries(facets)) {
    const menu = byId(`filter-${name}`, HTMLSelectElement);
    menu.replaceChildren(new Option("any", ""));
    for (const { value, count } of choices) {
      const isSize = name === "size";
      const label = `${value}${isSize ? "p" : ""} (${count.toLocaleString()})`;
      menu.append(new Option(label, isSize ? `${value}-${value}` : value));
    }
    if (menu.parentElement) menu.parentElement.hidden = !choices.length;
  }
  byId("known-tags", HTMLElement).replaceChildren(...facets.tag.map(({ value }) => make("option", { value })));
  showPlace();
}
