/** Calls `look` every `ms`, never twice at once, until disposal. A look that fails is left to the next. */
export function poll(ms: number, look: () => Promise<unknown>): Disposable {
  let isStopped = false;
  const again = async () => {
    await look().catch(() => {});
    if (!isStopped) timer = setTimeout(again, ms);
  };
  let timer = setTimeout(again, ms);
  return {
    [Symbol.dispose]() {
      isStopped = true;
      clearTimeout(timer);
    },
  };
}
