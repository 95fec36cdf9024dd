// Bounds a command's memory with a cgroup (version 2), where the service manager has delegated one to familiard.

import { mkdir, readdir, readFile, rmdir, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { repeatWhile } from "../host/timers.ts";
import { type MemoryLimit, outOfMemory, parentOf } from "./memory.ts";

const MOUNT = "/sys/fs/cgroup";
const COMMAND_PREFIX = "command-";

/** A cgroup that shares its memory out among others may hold no process itself. So familiard moves into this one. */
const OWN_LEAF = "familiard";

/** A killed process takes a moment to leave its cgroup. */
const EMPTYING_MS = 5000;

/** Takes a cgroup, then the command to run in it. */
const ENTER = 'echo $$ >"$0/cgroup.procs" && exec /usr/bin/env -i "$@"';

/**
 * The cgroup in which familiard may make others, if there is one: it belongs to familiard's user, and has only familiard's
 * processes. Root can write to every cgroup, so for root that tells nothing.
 */
export async function findDelegatedCgroup(): Promise<string | undefined> {
  try {
    const [, own] = /^0::(.*)$/m.exec(await readFile("/proc/self/cgroup", "utf8")) ?? [];
    const group = join(MOUNT, own ?? "").replace(new RegExp(`/${OWN_LEAF}$`), "");
    const { uid } = await stat(group);
    const hasMemory = (await wordsOf(group, "cgroup.controllers")).includes("memory");
    if (uid === 0 || uid !== process.getuid?.() || !hasMemory) return undefined;

    const pids = await wordsOf(group, "cgroup.procs");
    if (!pids.map(Number).every(isOurs)) return undefined;
    await mkdir(join(group, OWN_LEAF), { recursive: true });
    for (const pid of pids) await writeFile(join(group, OWN_LEAF, "cgroup.procs"), pid);
    await writeFile(join(group, "cgroup.subtree_control"), "+memory");

    // Those of an earlier process that died.
    for (const name of await readdir(group))
      if (name.startsWith(COMMAND_PREFIX) && !name.startsWith(`${COMMAND_PREFIX}${process.pid}-`))
        await remove(join(group, name));
    return group;
  } catch {
    return undefined;
  }
}

export async function cgroupLimit(parent: string, limitMb: number): Promise<MemoryLimit> {
  const group = join(parent, `${COMMAND_PREFIX}${process.pid}-${crypto.randomUUID()}`);
  // A sandbox can mount the cgroup that it is in, and owns its files. So the limit is on the one above.
  await mkdir(join(group, "inner"), { recursive: true });
  const settings = { "memory.max": `${limitMb}M`, "memory.oom.group": "1", "cgroup.max.depth": "1" };
  for (const [name, value] of Object.entries(settings)) await writeFile(join(group, name), value);
  // A kernel without swap accounting lacks this file.
  await writeFile(join(group, "memory.swap.max"), "0").catch(() => {});

  return {
    prefix: ["/bin/sh", "-c", ENTER, join(group, "inner")],
    watch: () => {},
    async throwIfExceeded() {
      if (/^oom [1-9]/m.test(await readFile(join(group, "memory.events"), "utf8")))
        throw outOfMemory(limitMb);
    },
    async [Symbol.asyncDispose]() {
      const deadline = Date.now() + EMPTYING_MS;
      await repeatWhile(
        () => remove(group),
        (isRemoved, startedAt) => !isRemoved && startedAt < deadline,
      );
    },
  };
}

async function remove(group: string): Promise<boolean> {
  await rmdir(join(group, "inner")).catch(() => {});
  return rmdir(group).then(
    () => true,
    () => false,
  );
}

async function wordsOf(group: string, file: string): Promise<string[]> {
  return (await readFile(join(group, file), "utf8")).split(/\s+/).filter(Boolean);
}

/** The private Redis may have started already. */
function isOurs(pid: number | undefined): boolean {
  return pid === process.pid || (pid !== undefined && pid > 0 && isOurs(parentOf(pid)));
}
