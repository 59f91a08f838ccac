// The dialog in which tags, a note and a rating are typed.
import { MAX_SPANS_A_REQUEST, messageOf, send } from "../core/api.js";
import { byId } from "../core/dom.js";
import { counted, nameOf, spanText } from "../core/format.js";
import { refreshStatus } from "../core/status.js";
import { announce } from "../core/toast.js";

const dialog = byId("log", HTMLDialogElement);
const form = byId("log-form", HTMLFormElement);
const refusal = byId("log-refusal", HTMLOutputElement);

/** @param {Moment[]} moments */
export function logMoments(moments) {
  const [first] = moments;
  const hasSpans = moments.some(isSpan);
  const one = hasSpans ? `${nameOf(first.path)}, ${spanText(first, 1)}` : nameOf(first.path);
  const subject = moments.length > 1 ? counted(moments.length, hasSpans ? "hit" : "file") : one;
  byId("log-title", HTMLElement).textContent = `Log ${subject}`;
  byId("log-whole-label", HTMLElement).hidden = !hasSpans;
  form.reset();
  refusal.value = "";
  form.onsubmit = async (event) => {
    event.preventDefault();
    try {
      await save(moments);
    } catch (error) {
      refusal.value = messageOf(error);
      return;
    }
    dialog.close();
    announce(`Logged ${subject}.`);
    refreshStatus();
  };
  dialog.showModal();
}

/** @param {Moment} moment */
function isSpan(moment) {
  return moment.kind !== "photo" && !("day" in moment);
}

/** @param {Moment[]} moments */
async function save(moments) {
  const typedTags = byId("log-tags", HTMLInputElement).value.split(",");
  const tags = typedTags.map((tag) => tag.trim()).filter(Boolean);
  const note = byId("log-note", HTMLInputElement).value.trim();
  const rating = Number(byId("log-rating", HTMLSelectElement).value) || null;
  const isForFiles = byId("log-whole", HTMLInputElement).checked;
  const spans = moments.map((moment) => {
    const { id, start, end } = moment;
    return isSpan(moment) && !isForFiles ? { id, start, end } : { id };
  });
  for (let first = 0; first < spans.length; first += MAX_SPANS_A_REQUEST) {
    await send("POST", "logs", { spans: spans.slice(first, first + MAX_SPANS_A_REQUEST), tags, note, rating });
  }
}
