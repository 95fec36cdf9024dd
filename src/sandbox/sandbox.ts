import { chmod, chown, copyFile, mkdir, rename, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Toolchain } from "../config/schema.ts";
import { withGateway } from "../gateway/client-variables.ts";
import type { StageServer } from "../gateway/gateway.ts";
import { trustFiles } from "../gateway/trusted-certificates.ts";
import { AsyncDisposableStack, transferResources } from "../host/disposal.ts";
import { removeTree } from "../host/folders.ts";
import { type Backend, FOLDERS, type Folders, foldersIn, type GatewayAddress } from "./backend.ts";
import { watchDisk } from "./disk.ts";
import { type Exit, type ProcessOptions, runProcess } from "./process.ts";
import { toolchainFiles } from "./toolchain-files.ts";

/** A command to run in the sandbox. */
export type SandboxCommand = ProcessOptions & {
  command: string[];
  env?: Record<string, string>;
  /** Further host paths to mount, read-only and at the same paths. */
  mounts?: string[];
  /** A host folder that it can write. Only micromamba gets one, to install a toolchain in. */
  writableMount?: string;
  /** Also mounts the folders that only a harness may see: `/session`, `/out` and its state. */
  isHarness?: boolean;
  /** The result of `expose`. Without it, the command has no network at all. */
  gateway?: GatewayAddress;
};

export type Sandbox = Awaited<ReturnType<typeof openSandbox>>;

export type FileContent = string | { bytes: Uint8Array; isExecutable: boolean };

type SandboxOptions = { backend: Backend; root: string; source: string; toolchain?: Toolchain };

/**
 * Creates a sandbox's folders in `root`. Their contents persist between commands, and are removed in the background
 * on disposal.
 */
export async function openSandbox({ backend, root, source, toolchain }: SandboxOptions) {
  await using resources = new AsyncDisposableStack();
  await makeFolder(root);
  resources.defer(() => removeInBackground(root));

  const host = foldersIn(root, source);
  const inside = backend.inside(host);
  const create = async (name: keyof Folders) => {
    await makeFolder(host[name]);
    if (backend.user && FOLDERS[name].isWritable) await chown(host[name], backend.user.uid, backend.user.gid);
  };
  await Promise.all(
    (["workspace", "home", "origin", "tools", "artifacts", "session", "state", "out"] as const).map(create),
  );

  /**
   * Writes a file, and returns its path in the sandbox. This follows symbolic links, so the folder must be read-only
   * to commands, or just emptied.
   */
  const write = async (folder: "session" | "tools" | "state", name: string, file: FileContent) => {
    const path = join(host[folder], name);
    if (name.includes("/")) await makeFolder(dirname(path));
    await writeFile(path, typeof file === "string" ? file : file.bytes);
    await chmod(path, typeof file !== "string" && file.isExecutable ? 0o755 : 0o644);
    return join(inside[folder], name);
  };
  const extras = toolchainFiles(toolchain, inside.tools);
  await Promise.all(
    Object.entries({ ...extras.files, ...backend.tools }).map(([name, file]) => write("tools", name, file)),
  );

  const baseEnv = {
    HOME: inside.home,
    USER: "familiar",
    LANG: "C.UTF-8",
    TERM: "dumb",
    CI: "true",
    GIT_TERMINAL_PROMPT: "0",
    GIT_EDITOR: "true",
    FAMILIARD_ARTIFACTS: inside.artifacts,
    ...extras.env,
  };

  return transferResources(resources, {
    host,
    inside,
    write,
    /** Starts a gateway's server where a command in this sandbox can reach it. */
    async expose({ server, loopbackHosts, authority, setOwnAddress }: StageServer) {
      const files = trustFiles(inside.tools, await authority?.());
      await Promise.all(
        Object.entries(files ?? {}).map(([name, bytes]) =>
          write("tools", name, { bytes, isExecutable: false }),
        ),
      );
      const trust = files && { folder: inside.tools, isRequired: authority !== undefined };
      const exposed = await backend.expose(server, host);
      setOwnAddress(exposed.url);
      return Object.assign(exposed, { loopbackHosts, trust });
    },

    /** Copies a host file into the read-only `tools` folder, and returns its path in the sandbox. */
    async copyIn(path: string, name: string): Promise<string> {
      await copyFile(path, join(host.tools, name));
      await chmod(join(host.tools, name), 0o644);
      return join(inside.tools, name);
    },

    /** Empties the checkout and the home folder, after a copy into them has failed. */
    async resetWorkFolders(): Promise<void> {
      for (const name of ["workspace", "home", "origin"] as const)
        await removeTree(host[name]).then(() => create(name));
    },

    /** Empties `/out` or the state folder, before the harness is started again. */
    async empty(name: "state" | "out"): Promise<void> {
      await removeTree(host[name]).then(() => create(name));
    },

    async run({ signal, ...step }: SandboxCommand): Promise<Exit> {
      using disk = watchDisk(root, backend.diskLimitMb);
      await using memory = await backend.memory?.limit();
      const given = { ...baseEnv, ...toolchain?.env, ...step.env };
      const env = step.gateway ? withGateway(given, step.gateway) : given;
      const mounts = [...(toolchain?.mounts ?? []), ...(step.mounts ?? [])];
      const command = backend.wrap(
        { ...step, env, mounts, path: toolchain?.path ?? [], image: toolchain?.image },
        host,
      );
      return await runProcess(
        command,
        {
          ...step,
          signal: AbortSignal.any([disk.signal, ...(signal ? [signal] : [])]),
        },
        memory,
      );
    },
  });
}

/**
 * Removing a large workspace is slow, so this renames it and does not wait. The owner of the parent folder removes
 * whatever is left.
 */
async function removeInBackground(root: string): Promise<void> {
  const aside = `${root}-${crypto.randomUUID()}`;
  await rename(root, aside).then(
    () => void removeTree(aside),
    () => removeTree(root),
  );
}

/**
 * Creates a folder that the sandbox's user can read, whatever the umask. A private parent folder keeps other users
 * out.
 */
async function makeFolder(path: string): Promise<void> {
  const first = (await mkdir(path, { recursive: true })) ?? path;
  for (let made = path; made.length >= first.length; made = dirname(made)) await chmod(made, 0o755);
}
