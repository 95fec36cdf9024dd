import { poll } from "../host/timers.ts";
import { Cancelled, Interrupted, RetryLater } from "../run/errors.ts";
import type { Run } from "../run/run.ts";
import type { Store } from "../store/store.ts";

export const POLL_MS = 250;

/** The installation has as many runs as it may. The waits differ, so that its other runs do not all ask at once. */
export function noSlot(): RetryLater {
  return new RetryLater(500 + Math.random() * 2000);
}

/** A signal that aborts when the run is cancelled, another worker takes it over, or this one shuts down. */
export async function watchRun(
  run: Run,
  store: Store,
  shutdown: AbortSignal,
): Promise<{ signal: AbortSignal } & Disposable> {
  const controller = new AbortController();

  const look = async () => {
    const [cancellation, isCurrent] = await Promise.all([
      store.threads.cancellationOf(run),
      store.runs.isCurrent(run),
    ]);
    if (cancellation !== undefined) controller.abort(new Cancelled(cancellation));
    if (!isCurrent) controller.abort(new Interrupted("Another worker has taken the run over."));
  };

  const onShutdown = () =>
    controller.abort(new Interrupted("familiard stopped. The run starts again when it is back."));

  shutdown.addEventListener("abort", onShutdown);
  if (shutdown.aborted) onShutdown();
  await look();
  const polling = poll(POLL_MS, look);
  return {
    signal: controller.signal,
    [Symbol.dispose]() {
      polling[Symbol.dispose]();
      shutdown.removeEventListener("abort", onShutdown);
    },
  };
}
