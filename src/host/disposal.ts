// Node 20 has no `AsyncDisposableStack`.
export { AsyncDisposableStack } from "@whatwg-node/disposablestack";

/** Makes `value` disposable: disposing of it calls `release`. */
export function releasedBy<T extends object>(value: T, release: () => unknown): T & AsyncDisposable {
  return Object.assign(value, {
    async [Symbol.asyncDispose]() {
      await release();
    },
  });
}

/** Hands everything on `stack` to `owner`, so that a function can return what it built without releasing it. */
export function handOver<T extends object>(stack: AsyncDisposableStack, owner: T): T & AsyncDisposable {
  const moved = stack.move();
  return releasedBy(owner, () => moved.disposeAsync());
}
