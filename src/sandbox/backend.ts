import { once } from "node:events";
import { chmod } from "node:fs/promises";
import type { Server } from "node:http";
import { join } from "node:path";
import type { ClientTrust } from "../gateway/client-variables.ts";
import { AsyncDisposableStack, transferResources } from "../host/disposal.ts";
import { createCloser, socketPath } from "../host/sockets.ts";
import type { MemoryLimit } from "./memory.ts";
import type { Command } from "./process.ts";

/**
 * A sandbox's folders, with their paths inside it.
 *
 * - `origin`: a local remote that receives the harness's pushes.
 * - `source`: the repository's mirror.
 * - `tools`: familiard's own files, such as the relay.
 * - `artifacts`: pictures and reports, for the host to read.
 * - `session`: the brief and the other inputs.
 * - `state`: the harness's configuration and scratch files.
 * - `out`: the harness's result and report.
 */
export const FOLDERS = {
  workspace: { path: "/workspace", isWritable: true, isHarnessOnly: false },
  home: { path: "/run/familiard/home", isWritable: true, isHarnessOnly: false },
  origin: { path: "/run/familiard/origin.git", isWritable: true, isHarnessOnly: false },
  source: { path: "/run/familiard/source.git", isWritable: false, isHarnessOnly: false },
  tools: { path: "/run/familiard/tools", isWritable: false, isHarnessOnly: false },
  artifacts: { path: "/run/familiard/artifacts", isWritable: true, isHarnessOnly: false },
  session: { path: "/session", isWritable: false, isHarnessOnly: true },
  state: { path: "/run/familiard/state", isWritable: true, isHarnessOnly: true },
  out: { path: "/out", isWritable: true, isHarnessOnly: true },
};

export type Folders = Record<keyof typeof FOLDERS, string>;

/** A command and everything that a backend needs to isolate it. `path` is prepended to `PATH`. */
export type CommandSpec = {
  command: string[];
  env: Record<string, string>;
  mounts: string[];
  writableMount?: string;
  path: string[];
  image?: string;
  isHarness?: boolean;
  gateway?: GatewayAddress;
};

/**
 * A gateway's address inside the sandbox. `loopbackHosts` are the servers on the host's loopback that it forwards to.
 */
export type GatewayAddress = { url: string; loopbackHosts: string[]; trust?: ClientTrust };

/** One way to isolate commands. In each method, `host` has the paths of the sandbox's folders on the host. */
export type Backend = {
  /** The host user that runs the commands, if it differs from familiard's own. */
  user?: { uid: number; gid: number };
  /** Part of a snapshot's key. Two backends differ in it if files made in one cannot be used in the other. */
  identity: string;
  /** Whether the folders have the same paths in every sandbox. If not, what `setup` installed cannot be moved. */
  hasFixedPaths: boolean;
  diskLimitMb: number;
  /** For a backend that leaves it to familiard to bound the memory of a command's processes together. */
  memory?: { method: "a cgroup" | "measuring"; limit(): Promise<MemoryLimit> };
  /** The paths of the folders as a command sees them. */
  inside(host: Folders): Folders;
  /** Files to put in `tools`, by name. */
  tools: Record<string, string | { bytes: Uint8Array; isExecutable: boolean }>;
  /** Starts the gateway's server, and returns its address inside the sandbox. */
  expose(server: Server, host: Folders): Promise<{ url: string } & AsyncDisposable>;
  /** Returns the host command that runs `spec` in isolation. */
  wrap(spec: CommandSpec, host: Folders): Command;
};

export type BindMount = { from: string; to: string; isWritable?: boolean };

const FOLDER_NAMES = Object.keys(FOLDERS).filter((name): name is keyof Folders => name in FOLDERS);

function mapFolders(pathOf: (name: keyof Folders) => string): Folders {
  return {
    workspace: pathOf("workspace"),
    home: pathOf("home"),
    origin: pathOf("origin"),
    source: pathOf("source"),
    tools: pathOf("tools"),
    artifacts: pathOf("artifacts"),
    session: pathOf("session"),
    state: pathOf("state"),
    out: pathOf("out"),
  };
}

export function foldersIn(root: string, source: string): Folders {
  return mapFolders((name) => (name === "source" ? source : join(root, name)));
}

// The rest of this file is shared by the bubblewrap and container backends.

export const SANDBOX_PATHS = mapFolders((name) => FOLDERS[name].path);
export const NOBODY = { uid: 65_534, gid: 65_534 };

const GATEWAY_SOCKET = "gateway.sock";
const GATEWAY_PORT = 47_113;

export function bindsFor({ mounts, writableMount, isHarness }: CommandSpec, host: Folders): BindMount[] {
  const visible = FOLDER_NAMES.filter((name) => isHarness || !FOLDERS[name].isHarnessOnly);
  return [
    ...mounts.map((path) => ({ from: path, to: path })),
    ...(writableMount ? [{ from: writableMount, to: writableMount, isWritable: true }] : []),
    ...visible.map((name) => ({
      from: host[name],
      to: SANDBOX_PATHS[name],
      isWritable: FOLDERS[name].isWritable,
    })),
  ];
}

export async function exposeOnSocket(server: Server, host: Folders) {
  await using resources = new AsyncDisposableStack();
  const { path } = resources.use(await socketPath(host.tools, GATEWAY_SOCKET));
  const close = createCloser(server);
  await once(server.listen(path), "listening");
  resources.defer(close);
  await chmod(path, 0o666);
  return transferResources(resources, { url: `http://127.0.0.1:${GATEWAY_PORT}` });
}

/** `NODE_EXTRA_CA_CERTS` makes Node 20 several times slower to start. The relay needs none, and restores it for its child. */
const WITHOUT_CERTIFICATES =
  'export RELAYED_CA_CERTS="$NODE_EXTRA_CA_CERTS"; unset NODE_EXTRA_CA_CERTS; exec "$0" "$@"';

/** Wraps the command in `relay.cjs` if it may reach the gateway. */
export function withRelay({ command, env, gateway }: CommandSpec): string[] {
  const { tools } = SANDBOX_PATHS;
  const relay = [`${tools}/bin/node`, `${tools}/relay.cjs`, `${tools}/${GATEWAY_SOCKET}`, `${GATEWAY_PORT}`];
  const launcher = env.NODE_EXTRA_CA_CERTS ? ["/bin/sh", "-c", WITHOUT_CERTIFICATES] : [];
  return gateway ? [...launcher, ...relay, gateway.loopbackHosts.join(" "), ...command] : command;
}
