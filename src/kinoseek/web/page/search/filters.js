// What each field of the address means for a search.
import { counted, dayText, nameOf } from "../core/format.js";

/** @import { Place } from "../core/place.js" */

const RANGES = ["length", "size"]; // written as "10-60", with either end left out
const QUERY_FIELDS = ["q", "like", "said", "text"];
/** @type {Record<string, string>} */
const LENGTHS = { "-10": "under 10 s", "10-60": "10 s to 1 min", "60-600": "1 to 10 min", "600-": "over 10 min" };

/** @type {Record<string, (value: string) => string>} Each filter, and how it is named to the user. */
export const FILTERS = {
  said: (words) => `Said: ${words}`,
  text: (words) => `On screen: ${words}`,
  folder: (path) => `Folder: ${nameOf(path)}`,
  kind: (kind) => `Kind: ${kind}`,
  length: (range) => `Length: ${LENGTHS[range] ?? range}`,
  since: (day) => `From ${dayText(day)}`,
  until: (day) => `To ${dayText(day)}`,
  camera: (name) => `Camera: ${name}`,
  reel: (name) => `Reel: ${name}`,
  size: (range) => `Size: ${[...new Set(range.split("-"))].join("–")}p`,
  rate: (rate) => `Rate: ${rate} fps`,
  tag: (tag) => `Tag: ${tag}`,
  min_rating: (rating) => `At least ${counted(Number(rating), "star")}`,
  per: (unit) => `One hit for each ${unit}`,
};

/** @param {Place} fields */
export function activeFilters(fields) {
  return Object.keys(FILTERS).filter((name) => fields[name]);
}

/**
 * Without a query, files are listed instead of hits.
 * @param {Place} fields
 */
export function hasQuery(fields) {
  return QUERY_FIELDS.some((name) => fields[name]?.trim());
}

/**
 * The fields that decide the results, in a fixed order.
 * @param {Place} fields
 * @returns {Place}
 */
export function searchFields(fields) {
  const names = ["q", "like", ...Object.keys(FILTERS)].filter((name) => fields[name]?.trim());
  return Object.fromEntries(names.map((name) => [name, fields[name]]));
}

/**
 * As the server takes them.
 * @param {Place} fields
 */
export function apiFields(fields) {
  const query = searchFields(fields);
  for (const name of RANGES.filter((each) => each in query)) {
    const [min, max] = query[name].split("-");
    delete query[name];
    if (min) query[`min_${name}`] = min;
    if (max) query[`max_${name}`] = max;
  }
  return query;
}

/**
 * The other way round.
 * @param {Record<string, string | number>} query
 */
export function placeOf(query) {
  const fields = Object.fromEntries(Object.entries(query).map(([name, value]) => [name, String(value)]));
  for (const name of RANGES) {
    const ends = [fields[`min_${name}`], fields[`max_${name}`]];
    if (ends.some(Boolean)) fields[name] = ends.join("-");
  }
  return searchFields({ ...fields, per: fields.per === "moment" ? "" : fields.per });
}

/**
 * Changes that empty these fields.
 * @param {string[]} names
 * @returns {Place}
 */
export function cleared(names) {
  return Object.fromEntries(names.map((name) => [name, ""]));
}

export const NO_SEARCH = cleared(["q", "like", ...Object.keys(FILTERS)]);
