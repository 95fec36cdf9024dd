import { statfs } from "node:fs/promises";
import { execa } from "execa";
import { poll } from "../host/timers.ts";

const POLL_MS = 500;
const MB = 1024 * 1024;

export class DiskLimit extends Error {}

/** A signal that aborts when `folder` outgrows its limit. It is measured only once the whole disk has grown enough for that. */
export function watchDisk(folder: string, limitMb: number): { signal: AbortSignal } & Disposable {
  const stop = new AbortController();
  let leastFree: number | undefined;

  const polling = poll(POLL_MS, async () => {
    const { bfree, bsize } = await statfs(folder);
    const free = (bfree * bsize) / MB;
    if (leastFree !== undefined && free > leastFree) return;
    // `du` follows no link.
    const { stdout } = await execa("du", ["-sxk", folder], { reject: false, stderr: "ignore" });
    const used = Number.parseInt(stdout, 10) / 1024;
    leastFree = free - (limitMb - used) / 2;
    if (used > limitMb)
      stop.abort(
        new DiskLimit(
          `The sandbox outgrew its ${limitMb} MB of disk. It is \`sandbox.limits.disk_mb\` in the operator's file.`,
        ),
      );
  });
  return { ...polling, signal: stop.signal };
}
