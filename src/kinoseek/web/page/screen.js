// Play a file on its own clock: as it is where the browser can, else through previews laid end to end.
import { $, api, stillUrl } from "./common.js";

const video = $("#player video"), image = $("#player .screen img"), note = $("#player .note");
let file, how, offset = 0, wanted = 0, paused = false;

export const now = () => (video.readyState ? offset + video.currentTime : wanted);
export const isPaused = () => paused || !how || how.offline;

export async function load(hit) {
  unload();
  [file, wanted, paused] = [hit, hit.start, false];
  image.src = stillUrl(hit.id, hit.time);
  const answer = await api(`files/${hit.id}`).catch((error) => void (note.textContent = error.message));
  if (file !== hit || !(how = answer)) return;
  if (how.offline) note.textContent = "This file is offline. Plug in its drive to play it.";
  else if (hit.kind === "photo") image.src = `/api/files/${hit.id}/picture`;
  else seek(wanted);
}

export function unload() {
  [file, how, image.hidden, note.textContent] = [null, null, false, ""];
  video.removeAttribute("src");
  video.load();
}

export function seek(time) {
  wanted = time;
  if (!how) return;
  if (how.offline) return void (image.src = stillUrl(file.id, time));
  const loaded = video.getAttribute("src") && (how.direct || (time >= offset && time < offset + how.preview_seconds));
  if (loaded) return void (video.readyState && (video.currentTime = time - offset));
  offset = how.direct ? 0 : Math.floor(time);
  note.textContent = how.direct ? "" : "Making a preview…";
  video.src = how.direct ? `/api/files/${file.id}/video` : previewUrl(offset);
}

export function pause(value) {
  paused = value;
  if (paused) return video.pause();
  if (video.ended) seek(following() ?? file.start);
  if (video.readyState) video.play().catch((error) => (paused ||= error.name === "NotAllowedError"));
}

const previewUrl = (start) => `/api/files/${file.id}/preview/${start}`;
const following = () => (!how.direct && offset + how.preview_seconds < file.duration - 0.1 ? offset + how.preview_seconds : null);

video.onloadedmetadata = () => {
  video.currentTime = wanted - offset;
  pause(paused);
};
video.onloadeddata = () => {
  [image.hidden, note.textContent] = [true, ""];
  if (following()) fetch(previewUrl(following())).catch(() => {}); // made while this one plays
};
video.onended = () => (following() ? seek(following()) : (paused = true));
video.onerror = () => {
  if (!how?.direct) return void (note.textContent = "This part of the file cannot be played.");
  how.direct = false; // this browser lacks the codec
  video.removeAttribute("src");
  seek(wanted);
};
video.onclick = () => pause(!paused);
