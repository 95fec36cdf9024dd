import { withDeadline } from "../host/timers.ts";
import { RetryLater } from "../run/errors.ts";

/**
 * Lets one task at a time work on each repository. If one has been at it for longer than `patienceMs`, the others
 * throw `RetryLater`. So a repository whose git hangs takes up one place in a queue's workers, and not all of them.
 */
export class RepositoryLock {
  readonly #patienceMs: number;
  readonly #holders = new Map<number, { since: number; done: Promise<unknown> }>();

  constructor(patienceMs: number) {
    this.#patienceMs = patienceMs;
  }

  async run<T>(repoId: number, task: () => Promise<T>): Promise<T> {
    for (let holder = this.#holders.get(repoId); holder; holder = this.#holders.get(repoId)) {
      this.throwIfStalled(repoId);
      await withDeadline(holder.since + this.#patienceMs - Date.now(), holder.done).catch(() => {});
    }
    const done = task().finally(() => this.#holders.delete(repoId));
    this.#holders.set(repoId, { since: Date.now(), done });
    return done;
  }

  throwIfStalled(repoId: number): void {
    const holder = this.#holders.get(repoId);
    if (holder && Date.now() - holder.since >= this.#patienceMs)
      throw new RetryLater(this.#patienceMs, "git is still busy with the repository.");
  }
}
