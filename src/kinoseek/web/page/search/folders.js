// The drives and folders as a tree. Choosing one makes it the folder filter.
import { get } from "../core/api.js";
import { button, byId, isNarrow, make, signButton } from "../core/dom.js";
import { counted } from "../core/format.js";
import { showPanel } from "../core/panels.js";
import { go, place } from "../core/place.js";
import { whenChanged } from "../core/status.js";

const PAGE = 200;
const tree = byId("folders", HTMLElement);
/** @type {Set<string>} */
const expanded = new Set();
let latest = 0;

export function startFolders() {
  place.watch((now, before) => now.folder === before.folder || showTree());
  whenChanged(["files", "folders", "offline"], showTree);
  showTree();
}

async function showTree() {
  const own = ++latest;
  /** @type {Subfolder[]} */
  const drives = await get("folders");
  if (drives.length === 1 && !tree.children.length) expanded.add(drives[0].path);
  const roots = await pageOf(drives);
  if (own !== latest) return;
  const hadFocus = tree.contains(document.activeElement);
  tree.replaceChildren(...roots);
  byId("folders-section", HTMLElement).hidden = !roots.length;
  const current = tree.querySelector("[aria-current]");
  if (hadFocus && current instanceof HTMLElement) current.focus();
}

/**
 * @param {string} parent
 * @returns {Promise<HTMLElement[]>}
 */
async function branches(parent) {
  /** @type {Subfolder[]} */
  const folders = await get("folders", { parent });
  return pageOf(folders);
}

/**
 * @param {Subfolder[]} folders
 * @returns {Promise<HTMLElement[]>}
 */
async function pageOf(folders) {
  const count = Math.max(PAGE, folders.findIndex(holdsChosen) + 1);
  const items = await Promise.all(folders.slice(0, count).map(branch));
  const rest = folders.slice(count);
  if (!rest.length) return items;
  const more = make("li");
  const showRest = async () => more.replaceWith(...(await pageOf(rest)));
  more.append(button(`${counted(rest.length, "more folder")}…`, showRest, { className: "quiet" }));
  return [...items, more];
}

/** @param {string} path */
function chooseFolder(path) {
  go({ folder: path });
  if (isNarrow()) showPanel("sidebar", false);
}

/** @param {Subfolder} folder */
function holdsChosen({ path }) {
  const chosen = place.value.folder ?? "";
  return chosen === path || (chosen.startsWith(path) && /[\\/]/.test(chosen.slice(path.length - 1, path.length + 1)));
}

/** @param {Subfolder} folder */
async function branch(folder) {
  const isChosen = place.value.folder === folder.path;
  const children = make("ul");
  const opener = signButton("›", `Subfolders of ${folder.name}`, () => expand(!expanded.has(folder.path)), "opener");
  /** @param {boolean} isOpen */
  async function expand(isOpen) {
    if (isOpen) expanded.add(folder.path);
    else expanded.delete(folder.path);
    opener.ariaExpanded = String(isOpen);
    children.replaceChildren(...(isOpen ? await branches(folder.path) : []));
  }
  const choose = button("", () => chooseFolder(isChosen ? "" : folder.path), {
    className: "row",
    title: folder.path,
  });
  choose.append(
    make("span", { className: "name" }, folder.name),
    make("small", {}, folder.offline ? "offline" : folder.files.toLocaleString()),
  );
  if (isChosen) choose.ariaCurrent = "true";
  opener.disabled = !folder.has_subfolders;
  await expand(folder.has_subfolders && (expanded.has(folder.path) || holdsChosen(folder)));
  return make("li", {}, make("div", {}, opener, choose), children);
}
