import { realpath } from "node:fs/promises";
import { execa } from "execa";
import which from "which";
import type { SandboxSettings } from "../config/schema.ts";
import {
  type Backend,
  type BindMount,
  bindsFor,
  exposeOnSocket,
  NOBODY,
  SANDBOX_PATHS,
  withRelay,
} from "./backend.ts";
import { cgroupLimit, findDelegatedCgroup } from "./cgroup.ts";
import { measuredLimit } from "./memory.ts";
import { type NodeInstall, nodeTools } from "./node-install.ts";
import { systemPaths, withoutCovered } from "./system-paths.ts";

const ETC_FILES = {
  passwd: `familiar:x:1000:1000:familiar:${SANDBOX_PATHS.home}:/bin/bash\n`,
  group: "familiar:x:1000:\n",
  hosts: "127.0.0.1 localhost sandbox\n::1 localhost\n",
  // Debian's launcher fails without this folder, and the host's own can hold keys.
  "chromium.d/README": "",
};

const ISOLATION_FLAGS =
  "--unshare-all --unshare-user --die-with-parent --cap-drop ALL --uid 1000 --gid 1000 --hostname sandbox";
const SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin";
const MB = 1024 * 1024;
const RESERVED_MB = 1024;

export async function bubblewrap({ limits }: SandboxSettings, node: NodeInstall): Promise<Backend> {
  const bwrap = await findProgram("bwrap", "bubblewrap");
  const setpriv = process.getuid?.() === 0 ? await findProgram("setpriv", "util-linux") : undefined;
  const cgroup = await findDelegatedCgroup();
  const system = systemPaths();
  const systemRoots = [...system.mounts, ...system.links.map(({ path }) => path)];
  const nodeMounts = [node.program, ...node.libraries, node.npm ?? [], node.corepack ?? []].flat();

  // A tmpfs uses memory, so it gets a size limit where bubblewrap is new enough to have `--size`.
  const hasSizeFlag = (await execa(bwrap, ["--help"], { reject: false })).stdout.includes("--size");
  const tmpfs = (path: string) => [
    ...(hasSizeFlag ? ["--size", `${(limits.memory_mb * MB) / 4}`] : []),
    "--tmpfs",
    path,
  ];
  const prlimit = [
    "prlimit",
    `--nproc=${limits.processes}`,
    // This stops one process that grows faster than memory is measured. It also counts what is only reserved: 512 MB in Node.js 24.
    `--data=${(limits.memory_mb + RESERVED_MB) * MB}`,
    "--core=0",
    "--",
  ];

  return {
    user: setpriv ? NOBODY : undefined,
    identity: `bubblewrap ${process.getuid?.()}`,
    hasFixedPaths: true,
    diskLimitMb: limits.disk_mb,
    memory: cgroup
      ? { method: "a cgroup", limit: () => cgroupLimit(cgroup, limits.memory_mb) }
      : { method: "measuring", limit: async () => measuredLimit(limits.memory_mb) },
    inside: () => SANDBOX_PATHS,
    tools: { ...ETC_FILES, ...nodeTools([node.program], node) },
    expose: exposeOnSocket,

    wrap(spec, host) {
      const env = { ...spec.env, PATH: [...spec.path, `${SANDBOX_PATHS.tools}/bin`, SYSTEM_PATH].join(":") };
      const bwrapCommand = (binds: BindMount[]) => [
        bwrap,
        ...ISOLATION_FLAGS.split(" "),
        ...["--proc", "/proc", "--dev", "/dev", ...tmpfs("/dev/shm"), ...tmpfs("/tmp")],
        ...system.mounts.flatMap((path) => ["--ro-bind", path, path]),
        ...system.links.flatMap(({ path, target }) => ["--symlink", target, path]),
        ...binds.flatMap(bindArguments),
        ...["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", SANDBOX_PATHS.workspace],
        ...Object.entries(env).flatMap(([name, value]) => ["--setenv", name, value]),
        ...["--", ...prlimit, ...withRelay(spec)],
      ];
      const binds = [
        ...bindsFor({ ...spec, mounts: withoutCovered([...nodeMounts, ...spec.mounts], systemRoots) }, host),
        ...Object.keys(ETC_FILES).map((name) => ({ from: `${host.tools}/${name}`, to: `/etc/${name}` })),
      ];
      const argv = setpriv ? asNobody({ bwrap, setpriv }, binds, bwrapCommand) : bwrapCommand(binds);
      // bubblewrap gets an empty environment, because its own is readable in the sandbox's /proc even with
      // --clearenv.
      return { argv, env: {}, cwd: "/", diesWithParent: true };
    },
  };
}

function bindArguments({ from, to, isWritable }: BindMount): string[] {
  return [isWritable ? "--bind" : "--ro-bind", from, to];
}

/**
 * A sandbox that root starts runs as root on the host, whatever `--uid` says, so `nobody` must start it. But `nobody`
 * cannot reach paths under root's home. An outer bubblewrap therefore mounts each path under `/tmp` first.
 */
function asNobody(
  { bwrap, setpriv }: { bwrap: string; setpriv: string },
  binds: BindMount[],
  bwrapCommand: (binds: BindMount[]) => string[],
): string[] {
  const staged = (index: number) => `/tmp/${index}`;
  return [
    bwrap,
    // With its own PID namespace, its exit also kills the processes that it no longer has permission to signal.
    ..."--die-with-parent --unshare-pid --dev-bind / / --proc /proc --tmpfs /tmp".split(" "),
    // The kernel lets the inner one mount a /proc only while an uncovered /proc exists.
    ...["--bind", "/proc", "/tmp/proc"],
    ...binds.flatMap((bind, index) => bindArguments({ ...bind, to: staged(index) })),
    ...["--", setpriv, `--reuid=${NOBODY.uid}`, `--regid=${NOBODY.gid}`, "--clear-groups", "--"],
    ...bwrapCommand(binds.map((bind, index) => ({ ...bind, from: staged(index) }))),
  ];
}

async function findProgram(name: string, fromPackage: string): Promise<string> {
  if (process.platform !== "linux") throw new Error("bubblewrap works on Linux only.");
  const path = await which(name, { nothrow: true });
  if (!path) throw new Error(`${name} is not installed. Install it (apt install ${fromPackage}).`);
  return realpath(path);
}
