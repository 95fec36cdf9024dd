/** Runs tasks that share a key one at a time, in the order of their arrival. */
export class KeyedMutex<Key> {
  readonly #last = new Map<Key, Promise<unknown>>();

  async run<T>(key: Key, task: () => Promise<T>): Promise<T> {
    const result = this.#last.get(key)?.then(task, task) ?? task();
    this.#last.set(key, result);
    try {
      return await result;
    } finally {
      if (this.#last.get(key) === result) this.#last.delete(key);
    }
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
