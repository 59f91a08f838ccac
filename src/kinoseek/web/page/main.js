import { $, isShortcut } from "./common.js";
import { showHits } from "./grid.js";
import { watchLibrary } from "./library.js";
import { hasQuery, search, startSearching } from "./search.js";

const root = document.documentElement, box = $("#search").q;
let isEmpty;

function showWelcome() {
  $("#empty").hidden = isEmpty !== true;
  $("#start").hidden = isEmpty !== false || hasQuery();
}

startSearching((hits) => (showHits(hits), showWelcome()));
watchLibrary((status, before) => {
  isEmpty = !status.files && !status.indexing && !status.waiting.length;
  showWelcome();
  const changed = ["files", "offline", "waiting"].some((name) => name in before && String(status[name]) !== String(before[name]));
  // New hits must not move the grid under a pointer or a player.
  if (changed && !$("#grid .card:hover") && !$("#player").open) search();
});

root.dataset.theme = localStorage.getItem("theme") ?? "";
$("#theme").onclick = () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.dataset.theme = isDark ? "light" : "dark"));
};
$("#show-filters").onclick = ({ target }) => (target.ariaExpanded = $(".filters").classList.toggle("shown"));

for (const dialog of document.querySelectorAll("dialog")) {
  $(".close", dialog).onclick = () => dialog.close();
  dialog.addEventListener("pointerdown", ({ target, clientX: x, clientY: y }) => {
    const { left, right, top, bottom } = dialog.getBoundingClientRect();
    if (target === dialog && (x < left || x > right || y < top || y > bottom)) dialog.close();
  });
}
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && isShortcut(event) && !$("dialog[open]")) {
    event.preventDefault();
    box.focus();
    box.select();
  } else if (event.target === box && !event.isComposing && ["ArrowDown", "Enter"].includes(event.key)) {
    event.preventDefault();
    $("#grid .card")?.focus();
  }
});
