import { setTimeout as sleep } from "node:timers/promises";

/** Repeats `attempt`, with back-off, while `isTooEarly` is true of its result and of the time at which it began. */
export async function repeatWhile<T>(
  attempt: () => Promise<T>,
  isTooEarly: (result: T, startedAt: number) => boolean,
): Promise<T> {
  for (let pauseMs = 100; ; pauseMs = Math.min(2 * pauseMs, 2000)) {
    const startedAt = Date.now();
    const result = await attempt();
    if (!isTooEarly(result, startedAt)) return result;
    await sleep(pauseMs);
  }
}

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

/**
 * Calls `task` now, and then every `everyMs` until disposal. After a failure the wait is only `retryMs`, which doubles with
 * each further one.
 */
export function repeat(task: () => Promise<unknown>, { everyMs, retryMs }: Intervals): Disposable {
  const stop = new AbortController();
  const loop = async () => {
    for (let failures = 0; ; ) {
      failures = await task().then(
        () => 0,
        () => failures + 1,
      );
      const ms = failures > 0 ? Math.min(retryMs * 2 ** (failures - 1), everyMs) : everyMs;
      await sleep(ms, undefined, { signal: stop.signal });
    }
  };
  loop().catch(() => {});
  return { [Symbol.dispose]: () => stop.abort() };
}

type Intervals = { everyMs: number; retryMs: number };
