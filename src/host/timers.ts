/** Calls `task` every `ms` until disposal, never concurrently. Errors are ignored, since the next call tries again. */
export function poll(ms: number, task: () => Promise<unknown>): Disposable {
  let isStopped = false;
  const tick = async () => {
    await task().catch(() => {});
    if (!isStopped) timer = setTimeout(tick, ms);
  };
  let timer = setTimeout(tick, ms);
  return {
    [Symbol.dispose]() {
      isStopped = true;
      clearTimeout(timer);
    },
  };
}

/** Rejects if `work` takes longer than `ms`. The work itself is not cancelled. */
export async function withDeadline<T>(ms: number, work: Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const timeout = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error(`no answer within ${ms / 1000} s`)), ms);
  });
  try {
    return await Promise.race([work, timeout]);
  } finally {
    clearTimeout(timer);
  }
}
