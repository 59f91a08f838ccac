// The line under the search box that says what the library is doing, or what is wrong.
import { byId } from "../core/dom.js";
import { counted } from "../core/format.js";
import { isUnreachable, status } from "../core/status.js";

export function startActivity() {
  status.watch(show);
  isUnreachable.watch(show);
}

function show() {
  const now = isUnreachable.value ? null : status.value;
  const text = now ? describe(now) : "The server does not answer. Is “kinoseek serve” still running?";
  const bar = byId("activity-progress", HTMLProgressElement);
  byId("activity", HTMLElement).hidden = !text;
  byId("activity-text", HTMLElement).textContent = text;
  bar.hidden = !(now?.indexing || now?.waiting.length);
  if (now?.indexing) bar.value = now.indexing.fraction;
  else bar.removeAttribute("value");
  const needsLook = Boolean(now?.error || now?.offline.length || now?.problem_count);
  byId("show-library", HTMLElement).classList.toggle("alert", needsLook);
}

/** @param {Status} now */
function describe({ indexing, waiting, error, offline }) {
  if (indexing) {
    return `${indexing.task}: ${indexing.done} of ${counted(indexing.total, "file")}. You can search meanwhile.`;
  }
  if (waiting.length) return "Getting ready to index…";
  return error ?? (offline.length ? `Offline: ${offline.join(", ")}` : "");
}
