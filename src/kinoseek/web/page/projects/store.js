// The open project. Each change goes to the library by itself, so two tabs never undo each other.
import { get, MAX_SPANS_A_REQUEST, send } from "../core/api.js";
import { topDialog } from "../core/dom.js";
import { counted } from "../core/format.js";
import { Signal } from "../core/signal.js";
import { announceRemoval, whenChanged } from "../core/status.js";
import { announce } from "../core/toast.js";
import { Turns } from "../core/turns.js";

const FIRST_NAME = "Selects";
const SAME_SECONDS = 0.05; // a select's edges have moved to whole frames

/** @type {Signal<Project[]>} */
export const projects = new Signal(/** @type {Project[]} */ ([]));
/** @type {Signal<Project | null>} */
export const project = new Signal(/** @type {Project | null} */ (null));
/** @type {Signal<Select[]>} */
export const selects = new Signal(/** @type {Select[]} */ ([]));
/** Set to the selects that this tab has just added. */
export const added = new Signal(/** @type {Select[]} */ ([]));

/** @type {Map<string, Select[]>} */
let selectsOfFile = new Map();
let wantedId = Number(localStorage.getItem("project"));
let latestRefresh = 0;
const turns = new Turns(); // so that a late answer never overwrites a newer one

// This watcher comes first, as the others ask `selectOf`.
selects.watch((all) => {
  selectsOfFile = Map.groupBy(all, (select) => select.id);
});

export function startProjects() {
  whenChanged(["revision", "offline", "files"], refresh);
  turns.take(reload);
  turns.take(adoptBrowserSelects);
}

/** @param {number} id */
export function openProject(id) {
  return turns.take(() => reload(id));
}

/** @param {string} name */
export function createProject(name) {
  return turns.take(() => create(name));
}

/** @param {string} name */
export function renameProject(name) {
  return turns.take(async () => {
    await send("PATCH", `projects/${project.value?.id}`, { name });
    await reload();
  });
}

export function removeProject() {
  return turns.take(async () => {
    const removed = project.value;
    if (!removed) return;
    /** @type {Removal} */
    const removal = await send("DELETE", `projects/${removed.id}`);
    await reload();
    wantedId = removed.id; // so that it opens again if it is brought back
    announceRemoval(`Removed the project “${removed.name}”.`, removal);
  });
}

/** @param {File} file */
export function importProject(file) {
  return turns.take(async () => {
    /** @type {Project} */
    const made = await send("POST", "projects/imports", file);
    await reload(made.id);
    announce(`Read “${made.name}”, with ${counted(made.count, "select")}.`);
  });
}

/**
 * The last select that is this very span.
 * @param {Moment} moment
 */
export function selectOf({ id, start, end }) {
  return selectsOfFile.get(id)?.findLast((select) => {
    return Math.abs(select.start - start) < SAME_SECONDS && Math.abs(select.end - end) < SAME_SECONDS;
  });
}

/**
 * Add a moment or, if it is there untrimmed, take that one select out.
 * @param {Moment} moment
 */
export function toggleSelect(moment) {
  return turns.take(() => {
    const select = selectOf(moment);
    return select ? remove([select.select]) : add([moment]);
  });
}

/** @param {Moment[]} moments */
export function addSelects(moments) {
  return turns.take(() => add(moments));
}

/** @param {number[]} ids */
export function removeSelects(ids) {
  return turns.take(() => remove(ids));
}

/**
 * @param {number} id
 * @param {{start?: number, end?: number, note?: string, note_was?: string}} changes
 */
export function changeSelect(id, changes) {
  return turns.take(async () => {
    /** @type {Select} */
    const changed = await send("PATCH", `selects/${id}`, changes);
    selects.value = selects.value.map((select) => (select.select === id ? changed : select));
  });
}

/**
 * @param {number} id
 * @param {(index: number) => number} destination Its new index, given the present one.
 */
export function moveSelect(id, destination) {
  return turns.take(async () => {
    const from = selects.value.findIndex((select) => select.select === id);
    if (from < 0) return;
    const others = selects.value.toSpliced(from, 1);
    const to = Math.max(0, destination(from));
    await send("POST", `selects/${id}/moves`, { before: others[to]?.select ?? null });
    selects.value = others.toSpliced(to, 0, selects.value[from]);
  });
}

/** Resolves once the changes made so far are in the library. */
export function saved() {
  return turns.settled;
}

/** Catch up with other tabs. This takes no turn, so that no change of ours waits for a long project to be read. */
async function refresh() {
  const own = ++latestRefresh;
  await turns.settled;
  const lastTurn = turns.settled;
  const show = await fetchProject();
  if (own !== latestRefresh) return;
  if (turns.settled === lastTurn) show();
  else await refresh();
}

/** @param {number} [id] Of another project, to open. */
async function reload(id) {
  if (id) {
    wantedId = id;
    localStorage.setItem("project", String(id));
  }
  const show = await fetchProject();
  show();
}

/** Gives a function that shows what was fetched. */
async function fetchProject() {
  /** @type {Project[]} */
  const all = await get("projects");
  const open = all.find((each) => each.id === wantedId) ?? all.find((each) => each.id === project.value?.id) ?? all[0];
  /** @type {Select[]} */
  const own = open ? await get(`projects/${open.id}/selects`) : [];
  return () => {
    projects.value = all;
    project.value = open ?? null;
    selects.value = own;
  };
}

/** @param {string} name */
async function create(name) {
  /** @type {Project} */
  const made = await send("POST", "projects", { name });
  await reload(made.id);
}

/** @param {Moment[]} moments */
async function add(moments) {
  if (!project.value) await reload(); // another tab may have made the first one
  if (!project.value) await create(FIRST_NAME);
  const spans = moments.map(({ id, start, end, time, query }) => ({ id, start, end, time, query }));
  for (let first = 0; first < spans.length; first += MAX_SPANS_A_REQUEST) {
    const body = { selects: spans.slice(first, first + MAX_SPANS_A_REQUEST) };
    /** @type {Select[]} */
    const made = await send("POST", `projects/${project.value?.id}/selects`, body);
    selects.value = [...selects.value, ...made];
    added.value = made;
  }
  if (moments.length > 1 || topDialog()) {
    announce(`Added ${counted(moments.length, "select")} to “${project.value?.name}”.`);
  }
}

/** @param {number[]} ids */
async function remove(ids) {
  const unwanted = new Set(ids);
  const present = selects.value.filter((select) => unwanted.has(select.select)).map((select) => select.select);
  if (!present.length) return;
  /** @type {Removal} */
  const removal = await send("DELETE", "selects", { ids: present });
  selects.value = selects.value.filter((select) => !unwanted.has(select.select));
  announceRemoval(`Removed ${counted(present.length, "select")}.`, removal);
}

/** Version 0.2 kept selects in the browser, by path. They become a project. */
async function adoptBrowserSelects() {
  const stored = JSON.parse(localStorage.getItem("selects") ?? "[]");
  if (!stored.length) return;
  /** @type {{project: Project, problems: string[]}} */
  const adopted = await send("POST", "projects/adoptions", { selects: stored });
  localStorage.removeItem("selects");
  await reload(adopted.project.id);
  const news = `The selects that this browser kept are now the project “${adopted.project.name}”.`;
  announce([news, ...adopted.problems].join(" "));
}
