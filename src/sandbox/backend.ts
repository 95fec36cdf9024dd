import { once } from "node:events";
import { chmod } from "node:fs/promises";
import type { Server } from "node:http";
import { join } from "node:path";
import { AsyncDisposableStack, handOver } from "../host/disposal.ts";
import { closerOf, socketPath } from "../host/sockets.ts";
import type { Command } from "./process.ts";

/** `origin` takes the harness's pushes, `source` is the mirror, `tools` holds our own files, and `state` the harness's. */
export const FOLDERS = {
  workspace: { path: "/workspace", isWritable: true, isHarnesses: false },
  home: { path: "/run/familiard/home", isWritable: true, isHarnesses: false },
  origin: { path: "/run/familiard/origin.git", isWritable: true, isHarnesses: false },
  source: { path: "/run/familiard/source.git", isWritable: false, isHarnesses: false },
  tools: { path: "/run/familiard/tools", isWritable: false, isHarnesses: false },
  session: { path: "/session", isWritable: false, isHarnesses: true },
  state: { path: "/run/familiard/state", isWritable: true, isHarnesses: true },
  out: { path: "/out", isWritable: true, isHarnesses: true },
};

export type Folders = Record<keyof typeof FOLDERS, string>;

/** A command, with all that it is to be given. `path` goes before the usual `PATH`. */
export type Confined = {
  command: string[];
  env: Record<string, string>;
  mounts: string[];
  path: string[];
  image?: string;
  isHarness?: boolean;
  gateway?: Exposed;
};

/** A gateway as a command sees it. `loopbackHosts` are the host's own servers that it lets through. */
export type Exposed = { url: string; loopbackHosts: string[] };

/** One way to confine a command. `host` is where the sandbox's folders really are. */
export type Backend = {
  /** The host user who runs the commands, when that is not our own. */
  user?: { uid: number; gid: number };
  diskLimit: number;
  inside(host: Folders): Folders;
  /** Files to put in `tools`, by name. */
  tools: Record<string, string | { bytes: Uint8Array; isExecutable: boolean }>;
  /** Starts the gateway's server, and gives its address as a command sees it. */
  expose(server: Server, host: Folders): Promise<{ url: string } & AsyncDisposable>;
  confine(step: Confined, host: Folders): Command;
};

export type Bind = { from: string; to: string; isWritable?: boolean };

const NAMES = Object.keys(FOLDERS).filter((name): name is keyof Folders => name in FOLDERS);

function foldersBy(at: (name: keyof Folders) => string): Folders {
  const [workspace, home, origin, source] = [at("workspace"), at("home"), at("origin"), at("source")];
  return {
    workspace,
    home,
    origin,
    source,
    tools: at("tools"),
    session: at("session"),
    state: at("state"),
    out: at("out"),
  };
}

export function foldersIn(root: string, source: string): Folders {
  return foldersBy((name) => (name === "source" ? source : join(root, name)));
}

// The rest is what the backends that really confine have in common.

export const INSIDE = foldersBy((name) => FOLDERS[name].path);
export const NOBODY = { uid: 65_534, gid: 65_534 };

const GATEWAY_SOCKET = "gateway.sock";
const GATEWAY_PORT = 47_113;

export function bindsFor({ mounts, isHarness }: Confined, host: Folders): Bind[] {
  const shown = NAMES.filter((name) => isHarness || !FOLDERS[name].isHarnesses);
  return [
    ...mounts.map((path) => ({ from: path, to: path })),
    ...shown.map((name) => ({ from: host[name], to: INSIDE[name], isWritable: FOLDERS[name].isWritable })),
  ];
}

export async function exposeOnSocket(server: Server, host: Folders) {
  await using resources = new AsyncDisposableStack();
  const { path } = resources.use(await socketPath(host.tools, GATEWAY_SOCKET));
  const close = closerOf(server);
  await once(server.listen(path), "listening");
  resources.defer(close);
  await chmod(path, 0o666);
  return handOver(resources, { url: `http://127.0.0.1:${GATEWAY_PORT}` });
}

/** The command, under the relay if it may reach the gateway. */
export function relayed({ command, gateway }: Confined): string[] {
  const { tools } = INSIDE;
  const relay = [`${tools}/bin/node`, `${tools}/relay.mjs`, `${tools}/${GATEWAY_SOCKET}`, `${GATEWAY_PORT}`];
  return gateway ? [...relay, gateway.loopbackHosts.join(" "), ...command] : command;
}
