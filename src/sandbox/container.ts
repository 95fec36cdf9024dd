import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import { execa } from "execa";
import which from "which";
import type { SandboxSettings } from "../config/schema.ts";
import { type Backend, type Bind, bindsFor, exposeOnSocket, INSIDE, NOBODY, relayed } from "./backend.ts";
import { type NodeInstall, nodeTools } from "./node-install.ts";
import { withoutCovered } from "./system-paths.ts";

const NODE_FOLDER = "/run/familiard/node";

/** What the engine itself needs to find its daemon, its storage and its registries. None of it enters a container. */
const ENGINE_VARIABLES = /^(PATH|HOME|XDG_\w+|DBUS_SESSION_BUS_ADDRESS|DOCKER_\w+|CONTAINERS?_\w+)$/;

const ISOLATION =
  "--rm --interactive --network none --cap-drop ALL --security-opt no-new-privileges --read-only --log-driver none --hostname sandbox";

/** Keeps the image's own `PATH`. It stays as the first process, to collect orphans. */
const ENTRY = 'export PATH="$0$PATH:$TOOLS/bin"; export ENTRY_PATH="$PATH"; "$@"; exit $?';

/** Several harnesses use login shells, whose profile sets `PATH` anew. */
const BASH_ENV = 'if shopt -q login_shell; then PATH="$ENTRY_PATH"; fi\n';

/** Podman or Docker. An image needs only a shell and git. */
export async function container(
  { engine: given, image, limits }: SandboxSettings,
  node: NodeInstall,
): Promise<Backend> {
  const [program, ...options] = given ?? [(await which("podman", { nothrow: true })) ? "podman" : "docker"];
  const version = await execa(program, ["--version"], { reject: false });
  if (version.failed)
    throw new Error(
      `${given ? program : "Podman or Docker"} is not installed. Install it (apt install podman).`,
    );
  const isPodman = /podman/i.test(version.stdout);

  const own = { uid: process.getuid?.() ?? 0, gid: process.getgid?.() ?? 0 };
  const user = own.uid === 0 ? NOBODY : own;
  const podmanOptions = [
    "--http-proxy=false",
    "--read-only-tmpfs=false",
    ...(own.uid === 0 ? [] : ["--userns=keep-id"]),
  ];
  const engineEnv = Object.entries(process.env).flatMap(([name, value]) =>
    value && ENGINE_VARIABLES.test(name) ? [[name, value]] : [],
  );

  // Our Node comes with its own loader and libraries, since the image may have others.
  const placed = (path: string, name = basename(path)) => ({ from: path, to: `${NODE_FOLDER}/${name}` });
  const nodeBinds = [
    placed(node.program, "node"),
    ...node.libraries.map((path) => placed(path)),
    ...(node.npm ? [placed(node.npm)] : []),
  ];
  const loader = nodeBinds.find(({ to }) => /\/ld-[^/]+$/.test(to));
  const startNode = [...(loader ? [loader.to, "--library-path", NODE_FOLDER] : []), `${NODE_FOLDER}/node`];

  return {
    user: own.uid === 0 ? NOBODY : undefined,
    diskLimit: limits.disk_mb,
    inside: () => INSIDE,
    tools: { ...nodeTools(startNode, node.npm && `${NODE_FOLDER}/npm`), "bash-env": BASH_ENV },
    expose: exposeOnSocket,

    confine(step, host) {
      const name = `familiard-${randomUUID()}`;
      const env = { ...step.env, TOOLS: INSIDE.tools, BASH_ENV: `${INSIDE.tools}/bash-env` };
      const binds = [...nodeBinds, ...bindsFor({ ...step, mounts: withoutCovered(step.mounts, []) }, host)];
      const argv = [
        ...[
          program,
          ...options,
          "run",
          "--name",
          name,
          ...ISOLATION.split(" "),
          ...(isPodman ? podmanOptions : []),
        ],
        ...["--user", `${user.uid}:${user.gid}`, "--workdir", INSIDE.workspace],
        ...["--pids-limit", `${limits.processes}`, "--memory", `${limits.memory_mb}m`],
        ...["--ulimit", "nofile=16384", "--ulimit", `nproc=${limits.processes * 4}`, "--ulimit", "core=0"],
        ...["--tmpfs", `/tmp:exec,mode=1777,size=${Math.floor(limits.memory_mb / 4)}m`],
        ...binds.flatMap((bind) => ["--mount", mountOption(bind)]),
        ...Object.entries(env).flatMap(([key, value]) => ["--env", `${key}=${value}`]),
        ...["--entrypoint", "/bin/sh", step.image ?? image ?? "", "-c", ENTRY],
        step.path.map((folder) => `${folder}:`).join(""),
        ...relayed(step),
      ];
      // The engine's client is not the container's parent, so killing it is not enough.
      const cleanUp = [program, ...options, "rm", "--force", ...(isPodman ? ["--time", "0"] : []), name];
      return { argv, env: Object.fromEntries(engineEnv), cwd: "/", cleanUp };
    },
  };
}

/** Both engines read it as a line of CSV. */
function mountOption({ from, to, isWritable }: Bind): string {
  const fields = ["type=bind", `source=${from}`, `target=${to}`, ...(isWritable ? [] : ["readonly"])];
  return fields.map((field) => (/[",]/.test(field) ? `"${field.replaceAll('"', '""')}"` : field)).join(",");
}
