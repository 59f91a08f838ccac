// Saying why nothing was found.
import { get } from "../core/api.js";
import { button, make } from "../core/dom.js";
import { go } from "../core/place.js";
import { activeFilters, apiFields, cleared, FILTERS } from "../search/filters.js";

/** @import { Place } from "../core/place.js" */

/**
 * Names the filters that leave nothing, and offers to remove each.
 * @param {Place} fields
 */
export async function explainNothing(fields) {
  /** @type {string[]} */
  const blamed = await get("culprits", apiFields(fields));
  const ofFiles = activeFilters(fields).filter((name) => {
    return [name, `min_${name}`, `max_${name}`].some((own) => blamed.includes(own));
  });
  const culprits = ofFiles.length ? ofFiles : ["said", "text"].filter((name) => fields[name]);
  if (!culprits.length) return make("p", {}, "Nothing was found.");
  /** @param {string} name */
  const label = (name) => `“${FILTERS[name](fields[name])}”`;
  const text = `Nothing passes the filter ${culprits.map(label).join(" together with ")}. `;
  return make("p", {}, text, ...culprits.map((name) => button(`Remove ${label(name)}`, () => go(cleared([name])))));
}
