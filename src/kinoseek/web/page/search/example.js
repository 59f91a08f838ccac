// Searching by a picture: a moment of the library, or a file that is picked, dropped or pasted.
import { ApiError, apiUrl, send, stillUrl } from "../core/api.js";
import { byId } from "../core/dom.js";
import { go, place } from "../core/place.js";

const MAX_UPLOAD_BYTES = 50e6;
const chip = byId("example", HTMLButtonElement);
const picker = byId("upload", HTMLInputElement);

/**
 * @param {string} id
 * @param {number} time
 */
export function likeMoment(id, time) {
  go({ like: `${id}@${time.toFixed(4)}`, q: "", said: "", text: "", play: "", select: "" });
}

export function startExamples() {
  chip.addEventListener("click", () => go({ like: "" }));
  byId("pick", HTMLButtonElement).addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    likeFile(picker.files?.[0]);
    picker.value = "";
  });
  document.addEventListener("dragover", followDrag);
  document.addEventListener("dragleave", followDrag);
  document.addEventListener("drop", followDrag);
  document.addEventListener("paste", (event) => likeFile(event.clipboardData?.files[0]));
  place.watch(showExample);
  showExample();
}

/** @param {DragEvent} event */
function followDrag(event) {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dropping", event.type === "dragover");
  if (event.type === "drop") likeFile(event.dataTransfer.files[0]);
}

/** @param {File | undefined} file */
async function likeFile(file) {
  if (!file) return;
  if (file.size > MAX_UPLOAD_BYTES) throw new ApiError("An upload may have at most 50 MB.");
  const pick = byId("pick", HTMLButtonElement);
  pick.textContent = "Looking…";
  try {
    /** @type {{id: string}} */
    const example = await send("POST", "examples", file);
    go({ like: example.id, play: "", select: "" });
  } finally {
    pick.textContent = "Picture…";
  }
}

function showExample() {
  const [id, time] = (place.value.like ?? "").split("@");
  chip.hidden = !id;
  if (!id) return;
  const name = encodeURIComponent(id);
  const url = time ? stillUrl(name, Number(time)) : apiUrl(`examples/${name}`);
  const image = byId("example-image", HTMLImageElement);
  if (image.getAttribute("src") !== url) image.src = url;
}
