// Programs report a full disk in many words, or in none. So the disk itself is asked.

import { statfs } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";

const LEAST_FREE_MB = 32;
const LEAST_FREE_FILES = 100;
const PATIENCE_MS = 5 * 60_000;
const POLL_MS = 500;

export const DISK_IS_FULL = `The worker's disk is full: it needs ${LEAST_FREE_MB} MB free.`;

export async function isDiskFull(folder: string): Promise<boolean> {
  const { bavail, bsize, files, ffree } = await statfs(folder);
  // Some file systems do not count files, and say 0.
  return bavail * bsize < LEAST_FREE_MB * 1024 * 1024 || (files > 0 && ffree < LEAST_FREE_FILES);
}

export class DiskStayedFull extends Error {}

/** Takes a step. If it fails on a full disk, waits a while for room, and takes it again. */
export async function outlastFullDisk<T>(
  step: () => Promise<T>,
  { folder, signal, onWait }: { folder: string; signal: AbortSignal; onWait(): void },
): Promise<T> {
  const end = Date.now() + PATIENCE_MS;
  for (;;) {
    try {
      return await step();
    } catch (error) {
      if (signal.aborted || !(await isDiskFull(folder))) throw error;
    }
    onWait();
    do {
      if (Date.now() > end) throw new DiskStayedFull(DISK_IS_FULL);
      await sleep(POLL_MS, undefined, { signal });
    } while (await isDiskFull(folder));
  }
}
