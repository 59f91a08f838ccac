// The collected hits, kept in this browser, and their export.
import { $, api, clock, fromTemplate, nameOf, stillUrl } from "./common.js";
import { play } from "./player.js";

const panel = $("#selects"), form = $("#export");
const stored = () => JSON.parse(localStorage.getItem("selects") ?? "[]");
let selects = stored();

const holds = (select, hit) => select.id === hit.id && (select.from ?? select.time) === hit.time;
export const isSelected = (hit) => selects.some((select) => holds(select, hit));
export const toggle = (hit) => (isSelected(hit) ? save(selects.filter((select) => !holds(select, hit))) : add(hit));
export const update = (select, { start, end, time }) => (Object.assign(select, { start, end, time }), save(selects));

export function add(hit) {
  if (!selects.length && innerWidth > 720) open(true);
  save([...selects, { ...hit, from: hit.time }]);
}

function save(changed) {
  localStorage.setItem("selects", JSON.stringify((selects = changed)));
  show();
}

function show() {
  $("ol", panel).replaceChildren(...selects.map(item));
  $("#show-selects b").textContent = selects.length;
  $("button", form).disabled = $("#clear").disabled = !selects.length;
  dispatchEvent(new Event("selects"));
}

function item(select, at) {
  const element = fromTemplate("select"), { start, end } = select;
  $("img", element).src = stillUrl(select.id, select.time);
  $(".name", element).textContent = nameOf(select.path);
  $(".hint", element).textContent = select.kind === "video" ? `${clock(start, 1)} – ${clock(end, 1)}` : "photo";
  $(".open", element).onclick = () => play(select, true);
  $(".remove", element).onclick = () => save(selects.toSpliced(at, 1));
  $(".up", element).onclick = () => save(selects.toSpliced(at - 1, 2, select, selects[at - 1]));
  $(".up", element).disabled = !at;
  return element;
}

function open(value) {
  panel.hidden = !value;
  $("#show-selects").ariaExpanded = value;
}

form.onsubmit = async (event) => {
  event.preventDefault();
  const [button, output] = [$("button", form), $("output", form)];
  [button.disabled, output.value] = [true, "Exporting…"];
  try {
    const spans = selects.map(({ id, start, end, time, query, said }) => ({ id, start, end, time, query, said }));
    const made = await api("exports", { selects: spans, format: form.format.value, handles: form.handles.valueAsNumber || 0 });
    Object.assign(document.createElement("a"), { href: made.url, download: "" }).click();
    output.value = made.problems.length ? ["Exported, with these problems:", ...made.problems].join("\n") : "Saved to your downloads.";
  } catch (error) {
    output.value = error.message;
  }
  button.disabled = false;
};
$("#clear").onclick = () => confirm("Remove all selects?") && save([]);
$("#show-selects").onclick = () => open(panel.hidden);
addEventListener("storage", () => ((selects = stored()), show())); // another tab's changes
show();
