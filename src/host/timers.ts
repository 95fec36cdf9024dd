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

/** Stops waiting for `work` after `ms`. The work itself goes on. */
export async function withDeadline<T>(ms: number, work: Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const expiry = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error(`no answer within ${ms / 1000} s`)), ms);
  });
  try {
    return await Promise.race([work, expiry]);
  } finally {
    clearTimeout(timer);
  }
}
