// Searches that are kept in the library under a name.
import { get, send } from "../core/api.js";
import { ask } from "../core/dialogs.js";
import { button, byId, make, signButton } from "../core/dom.js";
import { go, place } from "../core/place.js";
import { announceRemoval, refreshStatus, whenChanged } from "../core/status.js";
import { apiFields, NO_SEARCH, placeOf, searchFields } from "./filters.js";

const save = byId("save-search", HTMLButtonElement);

export function startSavedSearches() {
  save.addEventListener("click", saveCurrent);
  place.watch(offerSaving);
  whenChanged(["revision"], showSaved);
  offerSaving();
  showSaved();
}

function offerSaving() {
  save.hidden = Boolean(place.value.like) || !Object.keys(searchFields(place.value)).length;
}

async function saveCurrent() {
  const fields = searchFields(place.value);
  const name = await ask({ title: "Save this search", action: "Save", answer: fields.q ?? "" });
  if (!name) return;
  await send("POST", "searches", { name, fields: apiFields(fields) });
  await refreshStatus();
}

async function showSaved() {
  /** @type {SavedSearch[]} */
  const searches = await get("searches");
  byId("saved", HTMLElement).replaceChildren(...searches.map(row));
  byId("saved-section", HTMLElement).hidden = !searches.length;
}

/** @param {SavedSearch} search */
function row({ name, fields }) {
  const run = button("", () => go({ ...NO_SEARCH, ...placeOf(fields) }), { className: "row" });
  run.append(make("span", { className: "name" }, name));
  const remove = async () => announceRemoval(`Removed “${name}”.`, await send("DELETE", "searches", { name }));
  return make("li", {}, make("div", {}, run, signButton("✕", `Remove the saved search ${name}`, remove)));
}
