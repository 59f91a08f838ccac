// Exporting the open project, for an editing program or as files.
import { messageOf, send } from "../core/api.js";
import { byId, download } from "../core/dom.js";
import { refreshStatus, status } from "../core/status.js";
import { project, saved, selects } from "./store.js";

/** @type {Record<string, object>} What each choice of the menu asks of the server. */
const TARGETS = {
  premiere: { editor: "premiere" },
  "final-cut": { editor: "final-cut" },
  resolve: { editor: "resolve" },
  avid: { editor: "avid" },
  otio: { format: "otio" },
  clips: { format: "clips" },
  copies: { format: "clips", copy: true },
  reel: { format: "reel" },
  sheet: { format: "sheet" },
  csv: { format: "csv" },
};
const HAVE_SIZE = ["premiere", "final-cut", "resolve", "reel"];

const target = byId("export-target", HTMLSelectElement);
const size = byId("export-size", HTMLSelectElement);
const start = byId("export-start", HTMLButtonElement);
const bar = byId("export-progress", HTMLProgressElement);
const outcome = byId("export-outcome", HTMLOutputElement);
/** @type {AbortController | null} */
let running = null;

export function startExport() {
  const remembered = localStorage.getItem("export-target") ?? "";
  if (remembered in TARGETS) target.value = remembered;
  target.addEventListener("change", () => {
    localStorage.setItem("export-target", target.value);
    showState();
  });
  byId("export", HTMLFormElement).addEventListener("submit", (event) => {
    event.preventDefault();
    if (running) running.abort();
    else exportProject();
  });
  project.watch((now, before) => {
    if (now?.id !== before?.id) outcome.value = "";
  });
  selects.watch(showState);
  status.watch(showState);
  showState();
}

function showState() {
  start.textContent = running ? "Cancel" : "Export";
  start.disabled = !running && !selects.value.length;
  byId("export-size-label", HTMLElement).hidden = !HAVE_SIZE.includes(target.value);
  bar.hidden = !running;
  if (status.value?.exporting) bar.value = status.value.exporting.fraction;
  else bar.removeAttribute("value");
}

async function exportProject() {
  running = new AbortController();
  const { signal } = running;
  outcome.value = "";
  showState();
  try {
    await saved();
    const handles = byId("export-handles", HTMLInputElement).valueAsNumber || 0;
    const asked = {
      project: project.value?.id,
      handles,
      max_size: (HAVE_SIZE.includes(target.value) && Number(size.value)) || null,
      ...TARGETS[target.value],
    };
    /** @type {{url: string, problems: string[], notes: string[]}} */
    const made = await send("POST", "exports", asked, signal);
    download(made.url);
    const heading = made.problems.length ? "Exported, with these problems:" : "Saved to your downloads.";
    outcome.value = [heading, ...made.problems, ...made.notes].join("\n");
  } catch (error) {
    outcome.value = signal.aborted ? "Cancelled." : messageOf(error);
  }
  running = null;
  showState();
  refreshStatus();
}
