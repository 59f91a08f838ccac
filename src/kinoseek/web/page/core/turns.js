/** Runs commands one after another, each once the one before has ended, well or badly. */
export class Turns {
  /** Resolves once the commands given so far are done. */
  settled = Promise.resolve();

  /** @param {() => unknown} command */
  take(command) {
    const done = this.settled.then(async () => {
      await command();
    });
    this.settled = done.catch(() => {});
    return done.then(); // a promise of its own, so that a failure which nobody catches reaches the user
  }
}
