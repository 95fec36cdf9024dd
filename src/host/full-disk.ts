// Programs report a full disk with many different messages, or none. So free space is checked directly.

import { statfs } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";

const MIN_FREE_MB = 32;
const MIN_FREE_INODES = 100;
const MAX_WAIT_MS = 5 * 60_000;
const POLL_MS = 500;

export const DISK_IS_FULL = `The worker's disk is full: it needs ${MIN_FREE_MB} MB free.`;

export async function isDiskFull(folder: string): Promise<boolean> {
  const { bavail, bsize, files, ffree } = await statfs(folder);
  // A file system that does not count inodes reports 0 of them.
  return bavail * bsize < MIN_FREE_MB * 1024 * 1024 || (files > 0 && ffree < MIN_FREE_INODES);
}

export async function freeBytesIn(folder: string): Promise<number> {
  const { bavail, bsize } = await statfs(folder);
  return bavail * bsize;
}

export class DiskStayedFull extends Error {}

/** Runs `step`. If it fails while the disk is full, waits up to five minutes for space and runs it again. */
export async function retryOnFullDisk<T>(
  step: () => Promise<T>,
  { folder, signal, onWait }: { folder: string; signal: AbortSignal; onWait(): void },
): Promise<T> {
  const deadline = Date.now() + MAX_WAIT_MS;
  for (;;) {
    try {
      return await step();
    } catch (error) {
      if (signal.aborted || !(await isDiskFull(folder))) throw error;
    }
    onWait();
    do {
      if (Date.now() > deadline) throw new DiskStayedFull(DISK_IS_FULL);
      await sleep(POLL_MS, undefined, { signal });
    } while (await isDiskFull(folder));
  }
}
