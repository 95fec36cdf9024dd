// Bounds the memory of all of a sandbox's processes together. This file measures it, and `cgroup.ts` has the kernel do it.

import { readdirSync, readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { poll } from "../host/timers.ts";
import { RunFailed } from "../run/errors.ts";

/** The limit on one command. A command that passes it is killed. */
export type MemoryLimit = AsyncDisposable & {
  /** Goes before the command's own arguments. */
  prefix: string[];
  /** Takes the id of the command's first process, which leads its group. */
  watch(pid: number): void;
  throwIfExceeded(): Promise<void>;
};

const POLL_MS = 200;

export function outOfMemory(limitMb: number): RunFailed {
  return new RunFailed(
    "The run was stopped.",
    `The sandbox outgrew its ${limitMb} MB of memory. It is \`sandbox.limits.memory_mb\` in the operator's file.`,
  );
}

export function measuredLimit(limitMb: number): MemoryLimit {
  let polling: Disposable | undefined;
  let isExceeded = false;
  return {
    prefix: [],
    watch(pid) {
      const listProcesses = descendantsOf(pid);
      polling = poll(POLL_MS, async () => {
        const pids = listProcesses();
        // The second figure is exact, but the kernel has to walk each process's pages for it.
        for (const measure of [residentKb, ownShareKb]) {
          const sizes = await Promise.all(pids.map(measure));
          if (sizes.reduce((sum, size) => sum + size, 0) <= limitMb * 1024) return;
        }
        if (!polling) return;
        isExceeded = true;
        process.kill(-pid, "SIGKILL");
      });
    },
    async throwIfExceeded() {
      if (isExceeded) throw outOfMemory(limitMb);
    },
    async [Symbol.asyncDispose]() {
      polling?.[Symbol.dispose]();
      polling = undefined;
    },
  };
}

/**
 * Returns a function that lists a process and its descendants. In a PID namespace an orphan stays a descendant, so the answer
 * for a process never changes, and is looked up once.
 */
function descendantsOf(root: number): () => number[] {
  const isInside = new Map([[root, true]]);
  const lookUp = (pid: number): boolean => {
    if (!isInside.has(pid)) {
      const parent = parentOf(pid);
      if (parent === undefined) return false;
      isInside.set(pid, parent > 0 && lookUp(parent));
    }
    return isInside.get(pid) === true;
  };
  return () => {
    const alive = new Set(readdirSync("/proc").map(Number).filter(Number.isInteger));
    for (const pid of isInside.keys()) if (!alive.has(pid)) isInside.delete(pid);
    return [...alive].filter(lookUp);
  };
}

export function parentOf(pid: number): number | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    // The fields are the id, the name in brackets, the state and the parent. A process chooses its own name.
    return Number(stat.slice(stat.lastIndexOf(")")).split(" ")[2]);
  } catch {
    return undefined;
  }
}

/** Counts in full the pages that a process shares with others, as after a fork. Pages of files are left out: the kernel can drop them. */
async function residentKb(pid: number): Promise<number> {
  return (await sumOfFields(`/proc/${pid}/status`, /^(?:RssAnon|RssShmem|VmSwap):\s+(\d+) kB/gm)) ?? 0;
}

async function ownShareKb(pid: number): Promise<number> {
  const fields = /^(?:Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+) kB/gm;
  return (await sumOfFields(`/proc/${pid}/smaps_rollup`, fields)) ?? residentKb(pid);
}

async function sumOfFields(path: string, fields: RegExp): Promise<number | undefined> {
  const text = await readFile(path, "latin1").catch(() => undefined);
  return text ? [...text.matchAll(fields)].reduce((sum, [, kb]) => sum + Number(kb), 0) : undefined;
}
