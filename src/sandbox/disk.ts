import { statfs } from "node:fs/promises";
import { execa } from "execa";
import { poll } from "../host/timers.ts";
import { RunFailed } from "../run/errors.ts";

const POLL_MS = 500;
const MB = 1024 * 1024;

/**
 * Returns a signal that aborts when `folder` exceeds its limit. `du` is slow, so it runs only when the disk's free
 * space has dropped by half of the room that the folder had left.
 */
export function watchDisk(folder: string, limitMb: number): { signal: AbortSignal } & Disposable {
  const stop = new AbortController();
  let measureBelowFreeMb: number | undefined;

  const polling = poll(POLL_MS, async () => {
    const { bfree, bsize } = await statfs(folder);
    const freeMb = (bfree * bsize) / MB;
    if (measureBelowFreeMb !== undefined && freeMb > measureBelowFreeMb) return;
    // `du` does not follow symbolic links.
    const { stdout } = await execa("du", ["-sxk", folder], { reject: false, stderr: "ignore" });
    const usedMb = Number.parseInt(stdout, 10) / 1024;
    measureBelowFreeMb = freeMb - (limitMb - usedMb) / 2;
    if (usedMb > limitMb)
      stop.abort(
        new RunFailed(
          "The run was stopped.",
          `The sandbox outgrew its ${limitMb} MB of disk. It is \`sandbox.limits.disk_mb\` in the operator's file.`,
        ),
      );
  });
  return { ...polling, signal: stop.signal };
}
