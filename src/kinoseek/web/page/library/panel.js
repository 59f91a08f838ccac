// The library's dialog: its folders, what can be done with each, and all that was left out.
import { get, messageOf, send } from "../core/api.js";
import { ask } from "../core/dialogs.js";
import { button, byId, make } from "../core/dom.js";
import { counted } from "../core/format.js";
import { refreshStatus, status, whenChanged } from "../core/status.js";
import { announce } from "../core/toast.js";

const PROBLEMS_A_PAGE = 100;
const dialog = byId("library", HTMLDialogElement);
const pathField = byId("add-path", HTMLInputElement);
const refusal = byId("add-refusal", HTMLOutputElement);
const problems = byId("problems", HTMLElement);

export function startLibraryPanel() {
  for (const id of ["show-library", "first-folder"]) byId(id, HTMLElement).addEventListener("click", open);
  byId("prune", HTMLElement).addEventListener("click", () => takeOut("prune"));
  byId("add-folder", HTMLFormElement).addEventListener("submit", addFolder);
  byId("more-problems", HTMLElement).addEventListener("click", () => showProblems(problems.children.length));
  byId("dismiss-error", HTMLElement).addEventListener("click", () =>
    send("DELETE", "status/error").then(refreshStatus),
  );
  whenChanged(["files", "folders", "offline", "waiting", "error"], () => dialog.open && showFolders());
  whenChanged(["problem_count", "waiting"], () => dialog.open && showProblems(0));
}

async function open() {
  refusal.value = "";
  dialog.showModal();
  await refreshStatus();
  showFolders();
  showProblems(0);
}

function showFolders() {
  if (!status.value) return;
  const { files, hours, folders, waiting, offline, error } = status.value;
  const length = hours < 1 ? counted(Math.round(60 * hours), "minute") : counted(Number(hours.toFixed(1)), "hour");
  byId("library-summary", HTMLElement).textContent = `${counted(files, "file")}, ${length}`;
  const rows = [...new Set([...folders, ...waiting])].map((path) => folderRow(path, waiting, offline.includes(path)));
  byId("library-folders", HTMLElement).replaceChildren(...rows);
  byId("prune", HTMLElement).hidden = !files;
  byId("library-error", HTMLElement).hidden = !error;
  byId("library-error-text", HTMLElement).textContent = error;
}

/**
 * @param {string} path
 * @param {string[]} waiting
 * @param {boolean} isOffline
 */
function folderRow(path, waiting, isOffline) {
  const turn = waiting.indexOf(path);
  const queued = turn === 0 ? "Being indexed" : turn > 0 && "Waiting";
  const remark = queued || (isOffline && "Offline: it can be searched, but not played");
  const actions = queued
    ? [button("Stop", () => send("DELETE", "folders/waiting", { path }).then(refreshStatus))]
    : [
        button("Scan again", () => send("POST", "folders", { path }).then(refreshStatus), { disabled: isOffline }),
        button("Remove…", () => takeOut("forget", path)),
      ];
  const label = make("span", { className: "path" }, path, remark && make("small", {}, remark));
  return make("li", {}, label, make("span", { className: "actions" }, ...actions));
}

/**
 * Says what would go before it goes.
 * @param {"prune" | "forget"} how
 * @param {string} [path] The folder to forget.
 */
async function takeOut(how, path) {
  /** @type {{files: number, stakes: string[]}} */
  const plan = await send("POST", `folders/${how}`, { path });
  if (how === "prune" && !plan.files) return announce("No file is missing from a drive that is plugged in.");
  const title = `Take ${counted(plan.files, how === "prune" ? "missing file" : "file")} out of the library?`;
  const text = [
    "Nothing is deleted from your drive.",
    ...(plan.stakes.length ? ["This also takes out:"] : []),
    ...plan.stakes,
  ].join("\n");
  if ((await ask({ title, text, action: "Take out" })) === null) return;
  await send("POST", `folders/${how}`, { path, yes: true });
  await refreshStatus();
}

/** @param {SubmitEvent} event */
async function addFolder(event) {
  event.preventDefault();
  const speech = byId("add-speech", HTMLInputElement).checked;
  const text = byId("add-text", HTMLInputElement).checked;
  try {
    await send("POST", "folders", { path: pathField.value, speech, text });
  } catch (error) {
    refusal.value = messageOf(error);
    return;
  }
  pathField.value = "";
  dialog.close();
  await refreshStatus();
}

/** @param {number} offset */
async function showProblems(offset) {
  /** @type {{total: number, problems: Problem[]}} */
  const listing = await get("problems", { offset, limit: PROBLEMS_A_PAGE });
  const rows = listing.problems.map(({ path, state, reason }) => {
    const cause = make("small", {}, reason ? `${state}: ${reason}` : state);
    return make("li", {}, make("span", { className: "path" }, path, cause));
  });
  problems.replaceChildren(...[...problems.children].slice(0, offset), ...rows);
  byId("problems-title", HTMLElement).textContent = `Left out or read in part: ${listing.total.toLocaleString()}`;
  byId("problems-section", HTMLElement).hidden = !listing.total;
  byId("more-problems", HTMLElement).hidden = problems.children.length >= listing.total;
}
