// Requests to the server.

export const MAX_SPANS_A_REQUEST = 5000;

/** An answer of 400 or more, or none at all. Its message is written for the user. */
export class ApiError extends Error {}

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

/**
 * The address of a route. Empty fields are left out.
 * @param {string} path
 * @param {Query} [query]
 */
export function apiUrl(path, query = {}) {
  const fields = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    if (value !== "" && value !== null && value !== undefined) fields.set(name, String(value));
  }
  return fields.size ? `/api/${path}?${fields}` : `/api/${path}`;
}

/**
 * A time that was rounded down must not get the thumbnail of the stretch before.
 * @param {string} id
 * @param {number} time
 */
export function stillUrl(id, time) {
  return apiUrl(`files/${id}/still`, { t: (time + 0.0011).toFixed(4) });
}

/**
 * A successful response, or an `ApiError`.
 * @param {string} url
 * @param {RequestInit} [options]
 */
export async function request(url, options = {}) {
  const response = await fetch(url, options).catch((error) => {
    if (options.signal?.aborted) throw error;
    throw new ApiError("The server does not answer. Is “kinoseek serve” still running?");
  });
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({}));
  throw new ApiError(answer.detail ?? "The server failed. Its output has the cause.");
}

/**
 * @template Answer
 * @param {string} path
 * @param {Query} [query]
 * @returns {Promise<Answer>}
 */
export async function get(path, query) {
  const response = await request(apiUrl(path, query));
  return response.json();
}

/**
 * A file is sent as it is, and anything else as JSON.
 * @template Answer
 * @param {"POST" | "PUT" | "PATCH" | "DELETE"} method
 * @param {string} path
 * @param {object} [body]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Answer>}
 */
export async function send(method, path, body = {}, signal) {
  const content =
    body instanceof Blob ? { body } : { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const response = await request(apiUrl(path), { method, signal, ...content });
  return response.json();
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
