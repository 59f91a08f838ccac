// The hits as thumbnails.
import { $, api, clock, fromTemplate, isShortcut, nameOf, shareOf, stillUrl } from "./common.js";
import { play } from "./player.js";
import { searchLike } from "./search.js";
import { isSelected, toggle } from "./selects.js";

const SCRUB_SECONDS = 30; // on each side of a hit, so that hovering over a long file stays near it
const grid = $("#grid");
let shown = [];
const lookOf = ({ id, start, end, time, weak, offline, said }) => JSON.stringify([id, start, end, time, weak, offline, said]);

export function showHits(hits) {
  const focused = [...grid.children].indexOf(document.activeElement);
  // Most hits outlast a keystroke, and their cards need not be made, nor their pictures decoded, again.
  const cards = new Map(shown.map((hit, at) => [lookOf(hit), grid.children[at]]));
  shown = hits;
  grid.replaceChildren(...hits.map((hit) => cards.get(lookOf(hit)) ?? card(hit)));
  grid.children[focused]?.focus();
  markSelected();
}

function markSelected() {
  shown.forEach((hit, at) => {
    const kept = grid.children[at].classList.toggle("kept", isSelected(hit));
    $(".keep", grid.children[at]).textContent = kept ? "✓" : "+";
  });
}

function card(hit) {
  const element = fromTemplate("card"), image = $("img", element), label = $(".time", element);
  const rest = () => {
    image.src = hit.still ?? stillUrl(hit.id, hit.time);
    label.textContent = hit.kind === "video" ? `${clock(hit.start)} – ${clock(hit.end)}` : "";
    $(".scrub", element).style.width = 0;
  };
  rest();
  element.classList.toggle("weak", hit.weak);
  Object.assign($(".name", element), { textContent: nameOf(hit.path), title: hit.path });
  $(".said", element).textContent = hit.said ? `“${hit.said}”` : "";
  $(".flag", element).textContent = [hit.weak && "weak", hit.offline && "offline"].filter(Boolean).join(", ");
  const current = () => ({ ...shown[[...grid.children].indexOf(element)], still: undefined });
  const actions = { Enter: () => play(current()), s: () => toggle(current()), m: () => searchLike(hit.id, hit.time) };
  element.onclick = ({ target }) => actions[target.matches(".keep") ? "s" : target.matches(".similar") ? "m" : "Enter"]();
  element.onkeydown = (event) => {
    const action = isShortcut(event) && (actions[event.key] ?? actions[event.key.toLowerCase()]);
    if (action) event.preventDefault(), action();
  };
  let stretches;
  if (hit.kind === "video") {
    const picture = $(".picture", element);
    picture.onpointerleave = rest;
    picture.onpointermove = async (event) => {
      if (event.pointerType === "touch") return;
      const all = await (stretches ??= api(`files/${hit.id}/stretches`).catch(() => []));
      if (!all.length || !picture.matches(":hover")) return;
      const [from, to] = [Math.max(0, hit.start - SCRUB_SECONDS), Math.min(hit.duration, hit.end + SCRUB_SECONDS)];
      const share = shareOf(event, picture), time = from + share * (to - from);
      const url = stillUrl(hit.id, (all.findLast(({ start }) => start <= time) ?? all[0]).time);
      if (image.getAttribute("src") !== url) image.src = url;
      label.textContent = clock(time);
      $(".scrub", element).style.width = `${100 * share}%`;
    };
  }
  return element;
}

grid.addEventListener("keydown", (event) => {
  const columns = getComputedStyle(grid).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
  if (!step || !isShortcut(event)) return;
  event.preventDefault();
  const to = [...grid.children].indexOf(event.target.closest(".card")) + step;
  (to < 0 ? $("#search").q : grid.children[Math.min(to, shown.length - 1)]).focus();
});
addEventListener("selects", markSelected);
