/** Makes tasks with the same key run one after another, in the order in which they came. */
export class KeyedMutex<Key> {
  readonly #last = new Map<Key, Promise<unknown>>();

  async run<T>(key: Key, task: () => Promise<T>): Promise<T> {
    const turn = this.#last.get(key)?.then(task, task) ?? task();
    this.#last.set(key, turn);
    try {
      return await turn;
    } finally {
      if (this.#last.get(key) === turn) this.#last.delete(key);
    }
  }
}

/** Writes each item as soon as it can. Those that arrive during a write share the next, up to `most` of them. */
export function batching<T>(
  most: number,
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
    if (waiting.length === 0 || waiting.length === most) openBatch();
    waiting.push(item);
    return lastWrite;
  };
}
