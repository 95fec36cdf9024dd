import { randomUUID } from "node:crypto";
import { basename } from "node:path";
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
import { type NodeInstall, nodeTools } from "./node-install.ts";
import { withoutCovered } from "./system-paths.ts";

const NODE_FOLDER = "/run/familiard/node";

/** The variables that the engine needs to find its daemon, storage and registries. None of them enters a container. */
const ENGINE_VARIABLES = /^(PATH|HOME|XDG_\w+|DBUS_SESSION_BUS_ADDRESS|DOCKER_\w+|CONTAINERS?_\w+)$/;

const ISOLATION_FLAGS =
  "--rm --interactive --network none --cap-drop ALL --security-opt no-new-privileges --read-only --log-driver none --hostname sandbox";

/** The entry point. It extends the image's own `PATH`, and stays alive as PID 1 to reap orphans. */
const ENTRYPOINT = 'export PATH="$0$PATH:$TOOLS/bin"; export ENTRY_PATH="$PATH"; "$@"; exit $?';

/** Several harnesses start login shells, whose profile resets `PATH`. This restores it. */
const BASH_ENV = 'if shopt -q login_shell; then PATH="$ENTRY_PATH"; fi\n';

/** Podman or Docker. An image needs only a shell and git. */
export async function container(
  { engine: configured, image, limits }: SandboxSettings,
  node: NodeInstall,
): Promise<Backend> {
  const [program, ...options] = configured ?? [
    (await which("podman", { nothrow: true })) ? "podman" : "docker",
  ];
  const version = await execa(program, ["--version"], { reject: false });
  if (version.failed)
    throw new Error(
      `${configured ? program : "Podman or Docker"} is not installed. Install it (apt install podman).`,
    );
  const isPodman = /podman/i.test(version.stdout);

  const self = { uid: process.getuid?.() ?? 0, gid: process.getgid?.() ?? 0 };
  const user = self.uid === 0 ? NOBODY : self;
  const podmanOptions = [
    "--http-proxy=false",
    "--read-only-tmpfs=false",
    ...(self.uid === 0 ? [] : ["--userns=keep-id"]),
  ];
  const engineEnv = Object.entries(process.env).flatMap(([name, value]) =>
    value && ENGINE_VARIABLES.test(name) ? [[name, value]] : [],
  );

  // Node is mounted with its own dynamic loader and libraries, since the image's may be incompatible.
  const inNodeFolder = (path: string, name = basename(path)) => ({
    from: path,
    to: `${NODE_FOLDER}/${name}`,
  });
  const nodeBinds = [
    inNodeFolder(node.program, "node"),
    ...node.libraries.map((path) => inNodeFolder(path)),
    ...[node.npm, node.corepack].flatMap((path) => (path ? inNodeFolder(path) : [])),
  ];
  const packages = {
    npm: node.npm && inNodeFolder(node.npm).to,
    corepack: node.corepack && inNodeFolder(node.corepack).to,
  };
  const loader = nodeBinds.find(({ to }) => /\/ld-[^/]+$/.test(to));
  const startNode = [...(loader ? [loader.to, "--library-path", NODE_FOLDER] : []), `${NODE_FOLDER}/node`];

  return {
    user: self.uid === 0 ? NOBODY : undefined,
    identity: `container ${image} ${self.uid}`,
    hasFixedPaths: true,
    diskLimitMb: limits.disk_mb,
    inside: () => SANDBOX_PATHS,
    tools: { ...nodeTools(startNode, packages), "bash-env": BASH_ENV },
    expose: exposeOnSocket,

    wrap(spec, host) {
      const name = `familiard-${randomUUID()}`;
      const env = { ...spec.env, TOOLS: SANDBOX_PATHS.tools, BASH_ENV: `${SANDBOX_PATHS.tools}/bash-env` };
      const binds = [...nodeBinds, ...bindsFor({ ...spec, mounts: withoutCovered(spec.mounts, []) }, host)];
      const argv = [
        ...[
          program,
          ...options,
          "run",
          "--name",
          name,
          ...ISOLATION_FLAGS.split(" "),
          ...(isPodman ? podmanOptions : []),
        ],
        ...["--user", `${user.uid}:${user.gid}`, "--workdir", SANDBOX_PATHS.workspace],
        ...["--pids-limit", `${limits.processes}`, "--memory", `${limits.memory_mb}m`],
        ...["--ulimit", "nofile=16384", "--ulimit", `nproc=${limits.processes * 4}`, "--ulimit", "core=0"],
        ...["--tmpfs", `/tmp:exec,mode=1777,size=${Math.floor(limits.memory_mb / 4)}m`],
        ...binds.flatMap((bind) => ["--mount", mountOption(bind)]),
        ...Object.entries(env).flatMap(([key, value]) => ["--env", `${key}=${value}`]),
        ...["--entrypoint", "/bin/sh", spec.image ?? image ?? "", "-c", ENTRYPOINT],
        spec.path.map((folder) => `${folder}:`).join(""),
        ...withRelay(spec),
      ];
      // Killing the engine's client does not stop the container, so it is removed by name.
      const cleanUp = [program, ...options, "rm", "--force", ...(isPodman ? ["--time", "0"] : []), name];
      return { argv, env: Object.fromEntries(engineEnv), cwd: "/", cleanUp };
    },
  };
}

/** Podman and Docker parse `--mount` as a line of CSV. */
function mountOption({ from, to, isWritable }: BindMount): string {
  const fields = ["type=bind", `source=${from}`, `target=${to}`, ...(isWritable ? [] : ["readonly"])];
  return fields.map((field) => (/[",]/.test(field) ? `"${field.replaceAll('"', '""')}"` : field)).join(",");
}
