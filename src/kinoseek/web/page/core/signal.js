/**
 * A value that tells its watchers when it is set.
 * @template Value
 */
export class Signal {
  /** @type {((value: Value, before: Value) => unknown)[]} */
  #watchers = [];
  #value;

  /** @param {Value} value */
  constructor(value) {
    this.#value = value;
  }

  get value() {
    return this.#value;
  }

  set value(value) {
    const before = this.#value;
    this.#value = value;
    for (const watcher of this.#watchers) watcher(value, before);
  }

  /** @param {(value: Value, before: Value) => unknown} watcher */
  watch(watcher) {
    this.#watchers.push(watcher);
  }
}
