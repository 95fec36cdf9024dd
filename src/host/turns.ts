/** Makes tasks with the same key run one after another, in the order in which they came. */
export class Turns<Key> {
  readonly #last = new Map<Key, Promise<unknown>>();

  async take<T>(key: Key, task: () => Promise<T>): Promise<T> {
    const turn = this.#last.get(key)?.then(task, task) ?? task();
    this.#last.set(key, turn);
    try {
      return await turn;
    } finally {
      if (this.#last.get(key) === turn) this.#last.delete(key);
    }
  }
}
