// The project panel's heading: which project is open, and what can be done with a whole one.
import { apiUrl } from "../core/api.js";
import { ask } from "../core/dialogs.js";
import { byId, download, isNarrow, setText } from "../core/dom.js";
import { clock, counted } from "../core/format.js";
import { showPanel } from "../core/panels.js";
import { startExport } from "./export.js";
import { startList } from "./list.js";
import * as store from "./store.js";

const picker = byId("project-picker", HTMLSelectElement);
const menu = byId("project-menu", HTMLDetailsElement);
const upload = byId("project-upload", HTMLInputElement);

/** @type {Record<string, () => unknown>} */
const COMMANDS = {
  async new() {
    const name = await ask({ title: "New project", action: "Create", answer: "" });
    if (name) await store.createProject(name);
  },
  async rename() {
    const name = await ask({ title: "Rename this project", action: "Rename", answer: store.project.value?.name });
    if (name) await store.renameProject(name);
  },
  write: () => download(apiUrl(`projects/${store.project.value?.id}/file`)),
  read: () => upload.click(),
  empty: () => store.removeSelects(store.selects.value.map((select) => select.select)),
  remove: store.removeProject,
};

export function startProjectPanel() {
  picker.addEventListener("change", () => store.openProject(Number(picker.value)));
  for (const item of menu.querySelectorAll("button")) {
    item.addEventListener("click", () => {
      menu.open = false;
      COMMANDS[item.value]();
    });
  }
  document.addEventListener("pointerdown", ({ target }) => {
    if (target instanceof Node && !menu.contains(target)) menu.open = false;
  });
  upload.addEventListener("change", () => {
    if (upload.files?.length) store.importProject(upload.files[0]);
    upload.value = "";
  });
  store.project.watch(showProjects);
  store.selects.watch(showTotals);
  store.added.watch((made) => made.length === store.selects.value.length && !isNarrow() && showPanel("project", true));
  startList();
  startExport();
  store.startProjects();
}

/** @param {Project | null} open */
function showProjects(open) {
  const options = store.projects.value.map(({ name, id }) => new Option(name, String(id)));
  const isSame = (/** @type {HTMLOptionElement} */ option, /** @type {number} */ index) => {
    return option.isEqualNode(picker.options[index]);
  };
  if (!open) picker.replaceChildren(new Option("No project yet"));
  else if (options.length !== picker.length || !options.every(isSame)) picker.replaceChildren(...options);
  if (open) picker.value = String(open.id);
  picker.disabled = !open;
  for (const item of menu.querySelectorAll("button")) item.disabled = !open && !["new", "read"].includes(item.value);
}

/** @param {Select[]} all */
function showTotals(all) {
  const seconds = all.reduce((sum, select) => sum + select.end - select.start, 0);
  const hint = "Press + on a hit to collect it here.";
  setText(
    byId("project-totals", HTMLElement),
    all.length ? `${counted(all.length, "select")}, ${clock(seconds)}` : hint,
  );
  setText(byId("project-count", HTMLElement), all.length.toLocaleString());
}
