// What has been logged, as rows beside the player: one for each span.
import { send } from "../core/api.js";
import { ask } from "../core/dialogs.js";
import { button, make, signButton } from "../core/dom.js";
import { counted, spanText, stars } from "../core/format.js";
import { announceRemoval, refreshStatus } from "../core/status.js";

/**
 * @param {Log[]} logs
 * @param {(span: Span) => unknown} goTo
 */
export function logRows(logs, goTo) {
  const inOrder = logs.toSorted((a, b) => (a.start ?? -1) - (b.start ?? -1));
  const bySpan = Map.groupBy(inOrder, ({ start, end }) => `${start} ${end}`);
  return [...bySpan.values()].map((own) => {
    const { start, end } = own[0];
    const span = start !== null && end !== null && { start, end };
    const where = span
      ? button(spanText(span, 1), () => goTo(span), { className: "quiet where", title: "Set In and Out to this" })
      : make("small", { className: "where" }, "Whole file");
    return make("li", {}, where, ...own.map(entry));
  });
}

/** @param {Log} log */
function entry(log) {
  const name = log.rating ? `the rating of ${counted(log.rating, "star")}` : `the ${log.kind} “${log.text}”`;
  const remove = async () => announceRemoval(`Removed ${name}.`, await send("DELETE", `logs/${log.id}`));
  const edit = log.kind === "note" && signButton("✎", `Change ${name}`, () => editNote(log));
  const text = make("span", { dir: "auto" }, log.rating ? stars(log.rating) : log.text);
  return make("span", { className: `entry of-${log.kind}` }, text, edit, signButton("✕", `Remove ${name}`, remove));
}

/** @param {Log} log */
async function editNote({ id, version, text: was }) {
  const text = await ask({ title: "Change this note", action: "Save", answer: was ?? "" });
  if (!text) return;
  await send("PATCH", `logs/${id}`, { text, version });
  await refreshStatus();
}
