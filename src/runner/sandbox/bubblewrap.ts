import { once } from "node:events";
import { chmod, readFile } from "node:fs/promises";
import which from "which";
import { Resources } from "../../host/resources.ts";
import { closeServer, socketPath } from "../../host/sockets.ts";
import type { Backend, Folders } from "./sandbox.ts";
import { systemPaths, withoutCovered } from "./system-paths.ts";

export const INSIDE: Folders = {
  workspace: "/workspace",
  session: "/session",
  out: "/out",
  home: "/run/familiard/home",
  origin: "/run/familiard/origin.git",
  source: "/run/familiard/source.git",
  tools: "/run/familiard/tools",
};

const NOBODY = { uid: 65_534, gid: 65_534 };
const GATEWAY_SOCKET = "gateway.sock";
const GATEWAY_PORT = 47_113;

const ETC = {
  passwd: `familiar:x:1000:1000:familiar:${INSIDE.home}:/bin/bash\n`,
  group: "familiar:x:1000:\n",
  hosts: "127.0.0.1 localhost sandbox\n::1 localhost\n",
};

const ISOLATION =
  "--unshare-all --unshare-user --die-with-parent --cap-drop ALL --uid 1000 --gid 1000 --hostname sandbox";

type Bind = { mode: "--bind" | "--ro-bind"; from: string; to: string };

export async function bubblewrap(): Promise<Backend> {
  const bwrap = await findProgram("bwrap", "bubblewrap");
  const setpriv = process.getuid?.() === 0 ? await findProgram("setpriv", "util-linux") : undefined;
  const system = systemPaths();
  const systemRoots = [...system.mounts, ...system.links.map(({ path }) => path)];

  return {
    user: setpriv ? NOBODY : undefined,
    inside: () => INSIDE,
    tools: { ...ETC, "relay.mjs": await readFile(new URL("./relay.mjs", import.meta.url), "utf8") },

    async expose(server, host) {
      await using resources = new Resources();
      const { path } = resources.use(await socketPath(host.tools, GATEWAY_SOCKET));
      await once(server.listen(path), "listening");
      resources.defer(() => closeServer(server));
      await chmod(path, 0o666);
      return resources.moveTo({ url: `http://127.0.0.1:${GATEWAY_PORT}` });
    },

    confine({ command, env, mounts = [], reachesGateway }, host) {
      const relay = [
        `${INSIDE.tools}/bin/node`,
        `${INSIDE.tools}/relay.mjs`,
        `${INSIDE.tools}/${GATEWAY_SOCKET}`,
        `${GATEWAY_PORT}`,
      ];
      const sandbox = (binds: Bind[]) => [
        bwrap,
        ...ISOLATION.split(" "),
        ...["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"],
        ...system.mounts.flatMap((path) => ["--ro-bind", path, path]),
        ...system.links.flatMap(({ path, target }) => ["--symlink", target, path]),
        ...binds.flatMap(({ mode, from, to }) => [mode, from, to]),
        ...["--remount-ro", "/", "--chdir", INSIDE.workspace],
        ...Object.entries(env).flatMap(([name, value]) => ["--setenv", name, value]),
        "--",
        ...(reachesGateway ? relay : []),
        ...command,
      ];
      const binds = bindsFor(host, withoutCovered(mounts, systemRoots));
      const argv = setpriv ? asNobody({ bwrap, setpriv }, binds, sandbox) : sandbox(binds);
      // bubblewrap's own environment shows in the sandbox's /proc, even with --clearenv.
      return { argv, env: {}, cwd: "/" };
    },
  };
}

function bindsFor(host: Folders, mounts: string[]): Bind[] {
  const readOnly = (from: string, to: string): Bind => ({ mode: "--ro-bind", from, to });
  return [
    ...mounts.map((path) => readOnly(path, path)),
    ...Object.keys(ETC).map((name) => readOnly(`${host.tools}/${name}`, `/etc/${name}`)),
    ...(["session", "source", "tools"] as const).map((name) => readOnly(host[name], INSIDE[name])),
    ...(["workspace", "out", "home", "origin"] as const).map(
      (name): Bind => ({ mode: "--bind", from: host[name], to: INSIDE[name] }),
    ),
  ];
}

/**
 * A sandbox that root starts is root on the host, whatever `--uid` says, so `nobody` must start it. But `nobody`
 * cannot reach what lies in root's home. An outer bubblewrap first puts each of those paths where it can.
 */
function asNobody(
  { bwrap, setpriv }: { bwrap: string; setpriv: string },
  binds: Bind[],
  sandbox: (binds: Bind[]) => string[],
): string[] {
  const staged = (index: number) => `/tmp/${index}`;
  return [
    // With a process namespace of its own, its death takes along processes that it may no longer signal.
    ...[
      bwrap,
      "--die-with-parent",
      "--unshare-pid",
      "--dev-bind",
      "/",
      "/",
      "--proc",
      "/proc",
      "--tmpfs",
      "/tmp",
    ],
    // The kernel lets the inner one mount a /proc only while an uncovered /proc exists.
    ...["--bind", "/proc", "/tmp/proc"],
    ...binds.flatMap(({ mode, from }, index) => [mode, from, staged(index)]),
    ...["--", setpriv, `--reuid=${NOBODY.uid}`, `--regid=${NOBODY.gid}`, "--clear-groups", "--"],
    ...sandbox(binds.map((bind, index) => ({ ...bind, from: staged(index) }))),
  ];
}

async function findProgram(name: string, fromPackage: string): Promise<string> {
  if (process.platform !== "linux") throw new Error("bubblewrap works on Linux only.");
  const path = await which(name, { nothrow: true });
  if (!path) throw new Error(`${name} is not installed. Install it (apt install ${fromPackage}).`);
  return path;
}
