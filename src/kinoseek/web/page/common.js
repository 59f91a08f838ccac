// Whatever comes from a file or a user reaches the page through `textContent` or `value`, never as markup.

export const $ = (selector, within = document) => within.querySelector(selector);
export const fromTemplate = (id) => $(`template#${id}`).content.firstElementChild.cloneNode(true);
export const nameOf = (path) => path.split(/[\\/]/).pop();
export const stillUrl = (id, time) => `/api/files/${id}/still?t=${time}`;
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
export const isShortcut = (event) =>
  !(event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select"));

export async function api(path, body) {
  const json = { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const options = body === undefined ? {} : { method: "POST", ...(body instanceof Blob ? { body } : json) };
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error("The server does not answer. Is `kinoseek serve` still running?");
  });
  const answer = await response.json().catch(() => ({ detail: response.statusText }));
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

export function clock(seconds, decimals = 0) {
  const rounded = Number(seconds.toFixed(decimals));
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const rest = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

export function shareOf(event, element) {
  const { left, width } = element.getBoundingClientRect();
  return clamp((event.clientX - left) / width, 0, 1);
}

export function tell(text) {
  Object.assign($("#notice"), { textContent: text, hidden: !text });
}
