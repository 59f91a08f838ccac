// The search form, its URL, and asking the server.
import { $, api, stillUrl, tell } from "./common.js";

const PAGE = 30, MOST = 990, MOST_UPLOAD_BYTES = 50e6, TYPING_PAUSE_MS = 500;
const form = $("#search");
let top = PAGE, busy = false, stale = false, onHits, uploadUrl, remembering;

const filled = (entries) => new URLSearchParams([...entries].filter(([, value]) => value));
const fields = () => filled(new FormData(form));
export const hasQuery = () => ["q", "said", "like"].some((name) => form[name].value.trim());
export const match = () => filled(["q", "like"].map((name) => [name, form[name].value]));

// One request at a time: keys pressed meanwhile are covered by the next, so there is no delay to tune.
export async function search() {
  stale = true;
  if (busy) return;
  for (busy = true; stale; ) {
    stale = false;
    const { length = "", ...given } = Object.fromEntries(fields());
    const [min_length, max_length] = length.split("-");
    try {
      const asked = hasQuery(), query = filled(Object.entries({ ...given, min_length, max_length, top, stills: true }));
      const hits = asked ? await api(`search?${query}`) : [];
      onHits(hits);
      tell(asked ? advice(hits, given) : "");
      $("#more").hidden = hits.length < top || top >= MOST;
    } catch (error) {
      onHits([]);
      tell(error.message);
    }
  }
  busy = false;
}

function advice(hits, given) {
  if (!hits.length && given.said) return "Those words were not found. Videos without subtitles must be added with “Also transcribe speech”.";
  if (!hits.length) return "Nothing here to search. Loosen the filters, or add a folder.";
  if (hits.every((hit) => hit.weak)) return "Nothing matches well; these are only the nearest. Describe what is in the picture, try other words, or loosen the filters.";
  return "";
}

export function searchLike(id, time) {
  form.q.value = form.said.value = "";
  form.like.value = `${id}@${time.toFixed(3)}`;
  changed();
}

async function searchByFile(file) {
  if (!file) return;
  try {
    if (file.size > MOST_UPLOAD_BYTES) throw new Error("An upload may have at most 50 MB.");
    form.like.value = (await api("examples", file)).id;
    URL.revokeObjectURL(uploadUrl);
    uploadUrl = URL.createObjectURL(file);
    changed();
  } catch (error) {
    tell(error.message);
  }
}

// A burst of typing is one step of the history.
function remember(restoring) {
  const query = String(fields());
  if (query !== location.search.slice(1)) history[restoring ? "replaceState" : "pushState"](null, "", query ? `/?${query}` : "/");
  document.title = [form.q.value || form.said.value, "kinoseek"].filter(Boolean).join(" · ");
}

function changed(how) {
  top = PAGE;
  search();
  clearTimeout(remembering);
  if (how === "typed") remembering = setTimeout(remember, TYPING_PAUSE_MS);
  else remember(how === "restored");
  const [id, time] = form.like.value.split("@");
  $("#example").hidden = !id;
  if (id) $("#example img").src = time ? stillUrl(id, time) : uploadUrl ?? "icon.svg";
  $("main").scrollTop = 0;
}

function readUrl() {
  const given = new URLSearchParams(location.search);
  for (const field of form.querySelectorAll("[name]")) field.value = given.get(field.name) ?? "";
  changed("restored");
}

export function startSearching(show) {
  onHits = show;
  form.addEventListener("input", ({ target }) => target.name && changed("typed"));
  $("#example").onclick = () => ((form.like.value = ""), changed());
  $("#more").onclick = () => ((top = Math.min(top + 2 * PAGE, MOST)), search());
  $("#pick").onclick = () => $("#upload").click();
  $("#upload").onchange = async ({ target }) => (await searchByFile(target.files[0]), (target.value = ""));
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", type === "dragover");
      if (type === "drop") searchByFile(event.dataTransfer.files[0]);
    });
  }
  document.addEventListener("paste", (event) => searchByFile(event.clipboardData.files[0]));
  addEventListener("popstate", readUrl);
  readUrl();
}
