// Why a hit matched. Any kind of evidence is shown alike, so a new signal needs no change here.
import { make } from "../core/dom.js";

/** @param {Evidence} evidence */
export function evidenceElement({ kind, text }) {
  const words = text && make("span", { dir: "auto" }, text);
  return make("p", { className: "evidence" }, make("span", { className: "kind" }, kind), words && " ", words);
}

/** @param {Hit} hit */
export function confidenceText(hit) {
  return hit.weak ? "weak" : `${Math.min(Math.round(100 * hit.confidence), 99)}%`;
}
