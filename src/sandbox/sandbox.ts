import { chmod, chown, copyFile, mkdir, rename, writeFile } from "node:fs/promises";
import type { Server } from "node:http";
import { dirname, join } from "node:path";
import type { Toolchain } from "../config/schema.ts";
import { proxyVariables } from "../gateway/egress.ts";
import { AsyncDisposableStack, handOver } from "../host/disposal.ts";
import { removeTree } from "../host/folders.ts";
import { type Backend, type Exposed, FOLDERS, type Folders, foldersIn } from "./backend.ts";
import { watchDisk } from "./disk.ts";
import { type Exit, type Io, runProcess } from "./process.ts";

/** One command in the sandbox. */
export type Step = Io & {
  command: string[];
  env?: Record<string, string>;
  /** More of the host to show, read-only and at the same paths. */
  mounts?: string[];
  /** Only a harness sees the session, its own state and `/out`. */
  isHarness?: boolean;
  /** A gateway that was exposed, if the command may reach it. */
  gateway?: Exposed;
};

export type Sandbox = Awaited<ReturnType<typeof openSandbox>>;

export type File = string | { bytes: Uint8Array; isExecutable: boolean };

type Setup = { backend: Backend; root: string; source: string; toolchain?: Toolchain };

/** Makes a sandbox's folders in `root`. They last from step to step, and start to go on disposal. */
export async function openSandbox({ backend, root, source, toolchain }: Setup) {
  await using resources = new AsyncDisposableStack();
  await makeFolder(root);
  resources.defer(() => discard(root));

  const host = foldersIn(root, source);
  const inside = backend.inside(host);
  const create = async (name: keyof Folders) => {
    await makeFolder(host[name]);
    if (backend.user && FOLDERS[name].isWritable) await chown(host[name], backend.user.uid, backend.user.gid);
  };
  await Promise.all(
    (["workspace", "home", "origin", "tools", "session", "state", "out"] as const).map(create),
  );

  /** Only into a folder that no command can write, or that was just renewed: a link there would be followed. */
  const write = async (folder: "session" | "tools" | "state", name: string, file: File) => {
    const path = join(host[folder], name);
    if (name.includes("/")) await makeFolder(dirname(path));
    await writeFile(path, typeof file === "string" ? file : file.bytes);
    await chmod(path, typeof file !== "string" && file.isExecutable ? 0o755 : 0o644);
    return join(inside[folder], name);
  };
  await Promise.all(Object.entries(backend.tools).map(([name, file]) => write("tools", name, file)));

  const baseEnv = {
    HOME: inside.home,
    USER: "familiar",
    LANG: "C.UTF-8",
    TERM: "dumb",
    CI: "true",
    GIT_TERMINAL_PROMPT: "0",
    GIT_EDITOR: "true",
  };

  return handOver(resources, {
    host,
    inside,
    write,
    expose: async ({ server, loopbackHosts }: { server: Server; loopbackHosts: string[] }) =>
      Object.assign(await backend.expose(server, host), { loopbackHosts }),

    async copyIn(path: string, name: string): Promise<string> {
      await copyFile(path, join(host.tools, name));
      await chmod(join(host.tools, name), 0o644);
      return join(inside.tools, name);
    },

    /** Empties the folders that one start of a harness writes. */
    async renew(): Promise<void> {
      for (const name of ["state", "out"] as const) await removeTree(host[name]).then(() => create(name));
    },

    async run({ signal, ...step }: Step): Promise<Exit> {
      using disk = watchDisk(root, backend.diskLimit);
      const env = {
        ...baseEnv,
        ...toolchain?.env,
        ...(step.gateway && proxyVariables(step.gateway.url)),
        ...step.env,
      };
      const mounts = [...(toolchain?.mounts ?? []), ...(step.mounts ?? [])];
      const command = backend.confine(
        { ...step, env, mounts, path: toolchain?.path ?? [], image: toolchain?.image },
        host,
      );
      return await runProcess(command, {
        ...step,
        signal: AbortSignal.any([disk.signal, ...(signal ? [signal] : [])]),
      });
    },
  });
}

/** A large workspace takes a while to remove. Whoever owns the folder above sees that through. */
async function discard(root: string): Promise<void> {
  const aside = `${root}-${crypto.randomUUID()}`;
  await rename(root, aside).then(
    () => void removeTree(aside),
    () => removeTree(root),
  );
}

/** Open to the sandbox's user whatever the umask. A folder further up keeps other users out. */
async function makeFolder(path: string): Promise<void> {
  const first = (await mkdir(path, { recursive: true })) ?? path;
  for (let made = path; made.length >= first.length; made = dirname(made)) await chmod(made, 0o755);
}
