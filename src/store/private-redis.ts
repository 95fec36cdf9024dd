import { once } from "node:events";
import { mkdir } from "node:fs/promises";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import which from "which";
import { AsyncDisposableStack, transferResources } from "../host/disposal.ts";
import type { Log } from "../host/log.ts";
import { socketPath } from "../host/sockets.ts";

const SOCKET = "redis.sock";

const LOCK_TAKEN = 75;
const LOCK = ["--no-fork", "--wait", "3", "--conflict-exit-code", `${LOCK_TAKEN}`, "lock"];

const SETTINGS = {
  port: "0",
  unixsocket: SOCKET,
  unixsocketperm: "600",
  save: "",
  appendonly: "yes",
  appendfsync: "always",
  "maxmemory-policy": "noeviction",
  loglevel: "warning",
};

/** Runs its arguments until standard input closes, which happens however the parent ends. */
const UNTIL_INPUT_CLOSES =
  'exec 3<&0; (read -r _ <&3; kill "$$") >/dev/null 2>&1 & exec "$@" </dev/null 3<&-';

/** A durable Redis of our own, on a unix socket in `folder`. It is started again if it dies. */
export async function startPrivateRedis(
  folder: string,
  { log, isVisitor }: { log: Log; isVisitor?: boolean },
) {
  const program =
    (await which("redis-server", { nothrow: true })) ?? (await which("valkey-server", { nothrow: true }));
  if (!program) {
    throw new Error(
      "redis-server is not installed. Install it (apt install redis-server, brew install redis), or set REDIS_URL.",
    );
  }

  await using resources = new AsyncDisposableStack();
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const { path } = resources.use(await socketPath(folder, SOCKET));
  if (isVisitor && (await isListening(path))) return transferResources(resources, { path });
  // The Redis of a familiard that was just killed needs a moment to stop.
  if (!(await waitUntil(3000, async () => !(await isListening(path))))) {
    throw inUse(folder);
  }

  // Two that start in the same instant both get this far. The kernel's lock lets one through.
  const flock = await which("flock", { nothrow: true });
  // The `echo` tells us that the lock is held.
  const command = [...(flock ? [flock, ...LOCK] : []), "/bin/sh", "-c", 'echo; exec "$@"', "sh", program];
  let server = launch(command, folder);
  let isStopping = false;
  resources.defer(async () => {
    isStopping = true;
    server.stdin.end();
    await server;
  });

  await Promise.race([server, once(server.stdout, "data")]);
  if (server.exitCode === LOCK_TAKEN) {
    if (isVisitor && (await isListening(path))) return transferResources(resources, { path });
    throw inUse(folder);
  }
  await waitUntil(30_000, async () => server.exitCode !== null || (await isListening(path)));
  if (!(await isListening(path))) {
    server.stdin.end();
    throw new Error(`${program} did not start in ${folder}:\n${(await server).all}`);
  }

  const keepAlive = async () => {
    while (!isStopping) {
      const { all: output } = await server;
      if (isStopping) return;
      log.error({ output }, "The private Redis stopped. Starting it again");
      await sleep(1000);
      if (!isStopping) server = launch(command, folder);
    }
  };
  void keepAlive();
  return transferResources(resources, { path });
}

function inUse(folder: string): Error {
  return new Error(
    `Another familiard is using ${folder}: a server, or a command that has not ended. To run several processes, give them one REDIS_URL.`,
  );
}

function launch(command: string[], folder: string) {
  const args = Object.entries(SETTINGS).flatMap(([name, value]) => [`--${name}`, value]);
  // Detached, so that Ctrl-C leaves it running while familiard stops its work.
  return execa("/bin/sh", ["-c", UNTIL_INPUT_CLOSES, "sh", ...command, ...args], {
    cwd: folder,
    env: {},
    extendEnv: false,
    detached: true,
    reject: false,
    all: true,
  });
}

async function isListening(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, "connect");
    return true;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}

async function waitUntil(withinMs: number, condition: () => Promise<boolean>): Promise<boolean> {
  const deadline = Date.now() + withinMs;
  while (!(await condition())) {
    if (Date.now() > deadline) return false;
    await sleep(10);
  }
  return true;
}
