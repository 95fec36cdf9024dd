import { chmod, chown, mkdir, writeFile } from "node:fs/promises";
import type { Server } from "node:http";
import { join } from "node:path";
import { removeTree } from "../../host/folders.ts";
import { Resources } from "../../host/resources.ts";
import { linkNode, type NodeInstall } from "./node-install.ts";
import { type Exit, type Io, runProcess } from "./process.ts";

const WRITABLE = ["workspace", "out", "home", "origin"] as const;
const READ_ONLY = ["session", "tools"] as const;

/** `origin` takes the harness's pushes, `source` is the mirror, and `tools` holds our own files. */
export type Folders = Record<(typeof WRITABLE | typeof READ_ONLY)[number] | "source", string>;

/** One command in the sandbox. */
export type Step = Io & {
  command: string[];
  env?: Record<string, string>;
  /** More of the host to show, read-only and at the same paths. */
  mounts?: string[];
  /** Whether the command can reach the gateway. */
  reachesGateway?: boolean;
};

export type Command = { argv: string[]; env: Record<string, string>; cwd: string };

/** One way to confine a command. `host` is where the sandbox's folders really are. */
export type Backend = {
  /** The host user who runs the commands, when that is not our own. */
  user?: { uid: number; gid: number };
  inside(host: Folders): Folders;
  /** Files to put in `tools`, by name. */
  tools: Record<string, string>;
  /** Starts the gateway's server, and gives its address as a command sees it. */
  expose(server: Server, host: Folders): Promise<{ url: string } & AsyncDisposable>;
  confine(
    step: Pick<Step, "command" | "mounts" | "reachesGateway"> & Pick<Command, "env">,
    host: Folders,
  ): Command;
};

export type Sandbox = Awaited<ReturnType<typeof openSandbox>>;

export function foldersIn(root: string, source: string): Folders {
  const at = (name: string) => join(root, name);
  return {
    workspace: at("workspace"),
    out: at("out"),
    home: at("home"),
    origin: at("origin"),
    session: at("session"),
    tools: at("tools"),
    source,
  };
}

type Setup = { backend: Backend; node: NodeInstall; root: string; source: string };

/** Makes a sandbox's folders in `root`. They last from step to step, and go on disposal. */
export async function openSandbox({ backend, node, root, source }: Setup) {
  await using resources = new Resources();
  resources.defer(() => removeTree(root));

  const host = foldersIn(root, source);
  const inside = backend.inside(host);
  for (const name of [...WRITABLE, ...READ_ONLY]) await makeFolder(host[name]);
  for (const name of WRITABLE) if (backend.user) await chown(host[name], backend.user.uid, backend.user.gid);

  const write = async (folder: (typeof READ_ONLY)[number], name: string, content: string) => {
    await writeFile(join(host[folder], name), content);
    await chmod(join(host[folder], name), 0o644);
  };
  for (const [name, content] of Object.entries(backend.tools)) await write("tools", name, content);
  await makeFolder(join(host.tools, "bin"));
  await linkNode(node, join(host.tools, "bin"));

  const baseEnv = {
    PATH: `${inside.tools}/bin:/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin`,
    HOME: inside.home,
    USER: "familiar",
    LANG: "C.UTF-8",
    TERM: "dumb",
    GIT_TERMINAL_PROMPT: "0",
    GIT_EDITOR: "true",
  };

  return resources.moveTo({
    host,
    inside,
    write,
    expose: (server: Server) => backend.expose(server, host),
    run(step: Step): Promise<Exit> {
      const mounts = [...node.mounts, ...(step.mounts ?? [])];
      return runProcess(backend.confine({ ...step, mounts, env: { ...baseEnv, ...step.env } }, host), step);
    },
  });
}

/** Open to the sandbox's user whatever the umask. A folder further up keeps other users out. */
async function makeFolder(path: string): Promise<void> {
  await mkdir(path, { recursive: true });
  await chmod(path, 0o755);
}
