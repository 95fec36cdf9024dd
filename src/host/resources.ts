/** Owns resources, and releases them in reverse order. Node 20 has no `AsyncDisposableStack`. */
export class Resources implements AsyncDisposable {
  #held: AsyncDisposable[] = [];

  use<T extends AsyncDisposable>(resource: T): T {
    this.#held.push(resource);
    return resource;
  }

  defer(release: () => unknown): void {
    this.use(releasedBy({}, release));
  }

  /** Hands everything to `owner`, so that a function can return what it built without releasing it. */
  moveTo<T extends object>(owner: T): T & AsyncDisposable {
    const moved = new Resources();
    moved.#held = this.#held.splice(0);
    return releasedBy(owner, () => moved[Symbol.asyncDispose]());
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const last = this.#held.pop();
    try {
      await last?.[Symbol.asyncDispose]();
    } finally {
      if (last) await this[Symbol.asyncDispose]();
    }
  }
}

export function releasedBy<T extends object>(value: T, release: () => unknown): T & AsyncDisposable {
  return Object.assign(value, {
    async [Symbol.asyncDispose]() {
      await release();
    },
  });
}
