// Starts each part of the page, and holds the keys and buttons that belong to none.
import { askAbout, startAskPanel } from "./ask/panel.js";
import { ApiError } from "./core/api.js";
import { startDialogs } from "./core/dialogs.js";
import { byId, runShortcut, topDialog } from "./core/dom.js";
import { startPanels } from "./core/panels.js";
import { stopTyping } from "./core/place.js";
import { startStatus } from "./core/status.js";
import { announce, undoLast } from "./core/toast.js";
import { startActivity } from "./library/activity.js";
import { startLibraryPanel } from "./library/panel.js";
import { startPlayer } from "./player/player.js";
import { startProjectPanel } from "./projects/panel.js";
import { focusResults, startResults } from "./results/results.js";
import { startExamples } from "./search/example.js";
import { startFolders } from "./search/folders.js";
import { box, startForm } from "./search/form.js";
import { startSavedSearches } from "./search/saved.js";

function startTheme() {
  const root = document.documentElement;
  root.dataset.theme = localStorage.getItem("theme") ?? "";
  byId("theme", HTMLElement).addEventListener("click", () => {
    const prefersDark = matchMedia("(prefers-color-scheme: dark)").matches;
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : prefersDark;
    root.dataset.theme = isDark ? "light" : "dark";
    localStorage.setItem("theme", root.dataset.theme);
  });
}

function startKeys() {
  const showHelp = () => byId("help", HTMLDialogElement).showModal();
  const focusBox = () => {
    if (topDialog()) return;
    box.focus();
    box.select();
  };
  byId("show-help", HTMLElement).addEventListener("click", showHelp);
  document.addEventListener("keydown", (event) =>
    runShortcut(event, { "/": focusBox, "?": showHelp, "mod+z": undoLast }),
  );
  box.addEventListener("keydown", (event) => {
    if (event.isComposing || !["ArrowDown", "Enter"].includes(event.key)) return;
    event.preventDefault();
    stopTyping();
    focusResults();
  });
}

// A request that fails is told to the user here, unless the part that made it has a better place.
addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof ApiError)) return;
  event.preventDefault();
  announce(event.reason.message);
});

startTheme();
startPanels();
startDialogs();
startKeys();
startResults();
startPlayer(askAbout);
startForm();
startExamples();
startFolders();
startSavedSearches();
startProjectPanel();
startAskPanel();
startLibraryPanel();
startActivity();
startStatus();
