import { once } from "node:events";
import { withDeadline } from "./timers.ts";

/** With this, a task that has held its key for `ms` counts as stalled, and those that wait for it throw `error()`. */
type Patience = { ms: number; error(): Error };

/** Runs tasks that share a key one at a time, in the order of their arrival. */
export class KeyedMutex<Key> {
  readonly #holders = new Map<Key, { since: number; done: Promise<unknown> }>();
  readonly #patience?: Patience;

  constructor(patience?: Patience) {
    this.#patience = patience;
  }

  /** `signal` ends the wait, and not the task. */
  async run<T>(key: Key, task: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    for (let holder = this.#holders.get(key); holder; holder = this.#holders.get(key)) {
      signal?.throwIfAborted();
      this.throwIfStalled(key);
      const ended = Promise.race([holder.done, ...(signal ? [once(signal, "abort")] : [])]);
      const patienceLeft = this.#patience && holder.since + this.#patience.ms - Date.now();
      await (patienceLeft === undefined ? ended : withDeadline(patienceLeft, ended)).catch(() => {});
    }
    const done = task().finally(() => this.#holders.delete(key));
    this.#holders.set(key, { since: Date.now(), done });
    return done;
  }

  throwIfStalled(key: Key): void {
    const since = this.#holders.get(key)?.since;
    if (this.#patience && since && Date.now() - since >= this.#patience.ms) throw this.#patience.error();
  }
}

/**
 * Group commit: an item is written at once if no write is in progress. Otherwise it joins the next batch, of at most
 * `maxBatchSize` items.
 */
export function batching<T>(
  maxBatchSize: number,
  write: (items: T[]) => Promise<unknown>,
): (item: T) => Promise<unknown> {
  let waiting: T[] = [];
  let lastWrite: Promise<unknown> = Promise.resolve();

  const openBatch = () => {
    const batch: T[] = [];
    const send = () => {
      if (waiting === batch) waiting = [];
      return write(batch);
    };
    waiting = batch;
    lastWrite = lastWrite.then(send, send);
  };

  return (item) => {
    if (waiting.length === 0 || waiting.length === maxBatchSize) openBatch();
    waiting.push(item);
    return lastWrite;
  };
}

/** Runs `task` for each item, for at most `limit` of them at once. */
export async function forEachLimited<T>(
  items: T[],
  limit: number,
  task: (item: T) => Promise<unknown>,
): Promise<void> {
  const remaining = items.values();
  const work = async () => {
    for (const item of remaining) await task(item);
  };
  await Promise.all(Array.from({ length: limit }, work));
}

/** Starts a task whose result may never be asked for. Disposal aborts it, and so does `signal`. */
export function startAhead<T>(task: (signal: AbortSignal) => Promise<T>, signal: AbortSignal) {
  const stop = new AbortController();
  const result = task(AbortSignal.any([signal, stop.signal]));
  result.catch(() => {});
  return { result, [Symbol.dispose]: () => stop.abort() };
}
