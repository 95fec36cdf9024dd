import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import type { Readable } from "node:stream";
import type { MemoryLimit } from "./memory.ts";
import { type OnLine, readChunks, readLines, Throttle } from "./output.ts";

export type ProcessOptions = {
  /** When to kill the command, in milliseconds since the epoch. */
  deadline: number;
  signal?: AbortSignal;
  stdin?: string | Readable;
  /** A file descriptor, or a callback for each line. By default, standard output goes into `Exit.output`. */
  stdout?: number | OnLine;
};

/** `signal` is the signal that killed the process, if any. `output` is the last 32 KB that it printed. */
export type Exit = { code: number; signal?: string; timedOut: boolean; output: string };

const MAX_OUTPUT_LENGTH = 32 * 1024;

export type Command = {
  argv: string[];
  env: Record<string, string>;
  cwd: string;
  /** A command to run after a kill, such as `podman rm`. */
  cleanUp?: string[];
  /** Set if the program ends by itself when familiard does, with all that it started. */
  diesWithParent?: boolean;
};

/**
 * A shell script that kills the command's process group if familiard dies, even by SIGKILL. It waits on its standard
 * input. A line means "exit quietly". End of input means "kill the group `$0`, then run the clean-up command".
 */
const WATCHDOG_SCRIPT = 'read -r _ || { kill -9 "-$0"; "$@"; }';

/**
 * How long to wait for the pipes to close. With the backend `none`, a process can leave its group and keep them open.
 */
const DRAIN_MS = 2000;

/**
 * Runs a command, and kills its whole process group when it exits. If `signal` aborts, kills the group at once and
 * throws the abort reason.
 */
export async function runProcess(
  command: Command,
  { deadline, signal, stdin, stdout }: ProcessOptions,
  memory?: MemoryLimit,
): Promise<Exit> {
  const { env, cwd } = command;
  const [program = "", ...args] = [...(memory?.prefix ?? []), ...command.argv];
  // `detached` starts a new session, with no controlling terminal into which the command could inject input.
  const child = spawn(program, args, {
    env,
    cwd,
    detached: true,
    stdio: ["pipe", typeof stdout === "number" ? stdout : "pipe", "pipe"],
  });
  await once(child, "spawn");
  if (child.pid) memory?.watch(child.pid);
  const [exited, closed] = [once(child, "exit"), once(child, "close")];
  const watchdog = command.diesWithParent ? undefined : startWatchdog(child.pid, command);

  let output = "";
  const appendOutput = (text: string) => {
    output = (output + text).slice(-MAX_OUTPUT_LENGTH);
  };
  const throttle = new Throttle(exited);
  const reading = Promise.allSettled([
    readChunks(child.stderr, throttle, appendOutput),
    typeof stdout === "function"
      ? readLines(child.stdout, throttle, stdout)
      : readChunks(child.stdout, throttle, appendOutput),
  ]);
  // Ignore EPIPE: a command need not read its input.
  const input = child.stdin?.on("error", () => {});
  if (typeof stdin !== "object") input?.end(stdin);
  else if (input) stdin.pipe(input);

  const killGroup = () => {
    try {
      if (child.pid) process.kill(-child.pid, "SIGKILL");
    } catch {
      // The group has no process left.
    }
  };
  let timedOut = false;
  const timer = setTimeout(
    () => {
      timedOut = true;
      killGroup();
    },
    Math.max(deadline - Date.now(), 0),
  );
  signal?.addEventListener("abort", killGroup);
  if (signal?.aborted) killGroup();
  await exited;
  clearTimeout(timer);
  signal?.removeEventListener("abort", killGroup);
  killGroup();
  await watchdog?.end({ wasKilled: child.signalCode !== null });

  const drain = setTimeout(() => child.stdio.map((stream) => stream?.destroy()), DRAIN_MS);
  await closed;
  clearTimeout(drain);
  for (const result of await reading) if (result.status === "rejected") throw result.reason;
  signal?.throwIfAborted();
  await memory?.throwIfExceeded();

  // Like a shell, bubblewrap reports death by signal N as the code 128 + N.
  const code = child.exitCode ?? 128 + constants.signals[child.signalCode ?? "SIGKILL"];
  const fatalSignal = Object.entries(constants.signals).find(([, number]) => number === code - 128);
  return { code, signal: fatalSignal?.[0], timedOut, output };
}

function startWatchdog(group: number | undefined, { env, cleanUp = [] }: Command) {
  const watchdog = spawn("/bin/sh", ["-c", WATCHDOG_SCRIPT, String(group), ...cleanUp], {
    env,
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  const exited = once(watchdog, "exit").catch(() => {});
  return {
    async end({ wasKilled }: { wasKilled: boolean }): Promise<void> {
      watchdog.stdin.on("error", () => {}).end(wasKilled && cleanUp.length > 0 ? "" : "\n");
      await exited;
    },
  };
}
