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

/**
 * Transfers the resources on `stack` to `owner`, which becomes disposable. A function uses this to return what it has
 * opened.
 */
export function transferResources<T extends object>(
  stack: AsyncDisposableStack,
  owner: T,
): T & AsyncDisposable {
  const moved = stack.move();
  return releasedBy(owner, () => moved.disposeAsync());
}
