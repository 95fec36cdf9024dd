import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { type OnLine, readChunks, readLines, Throttle } from "./output.ts";

export type Io = {
  /** When to kill the command, as a time in milliseconds. */
  deadline: number;
  signal?: AbortSignal;
  stdin?: string;
  /** An open file to write to, or a reader of lines. Without either, it joins `Exit.output`. */
  stdout?: number | OnLine;
};

/** `signal` names what killed the process. `output` is the end of what it printed. */
export type Exit = { code: number; signal?: string; timedOut: boolean; output: string };

const OUTPUT_KEPT = 32 * 1024;

/** `cleanUp` removes what killing the process leaves behind. */
export type Command = { argv: string[]; env: Record<string, string>; cwd: string; cleanUp?: string[] };

/** Given a line, it leaves. At the end of its input, which comes however we die, it kills a group and cleans up. */
const UNDERTAKER = 'read -r _ || { kill -9 "-$0"; "$@"; }';

/** How long a process that left its group, which only `none` allows, may hold our pipes open. */
const DRAIN_MS = 2000;

/** Runs a command, then kills its whole process group. When `signal` aborts, that happens at once and its reason is thrown. */
export async function runProcess(
  { argv: [program = "", ...args], env, cwd, cleanUp = [] }: Command,
  { deadline, signal, stdin, stdout }: Io,
): Promise<Exit> {
  // Its own session also means no terminal, into which it could type.
  const child = spawn(program, args, {
    env,
    cwd,
    detached: true,
    stdio: ["pipe", typeof stdout === "number" ? stdout : "pipe", "pipe"],
  });
  await once(child, "spawn");
  const [exited, closed] = [once(child, "exit"), once(child, "close")];
  const undertaker = spawn("/bin/sh", ["-c", UNDERTAKER, String(child.pid), ...cleanUp], {
    env,
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  const buried = once(undertaker, "exit").catch(() => {});

  let output = "";
  const keep = (text: string) => {
    output = (output + text).slice(-OUTPUT_KEPT);
  };
  const throttle = new Throttle(exited);
  const reading = Promise.allSettled([
    readChunks(child.stderr, throttle, keep),
    typeof stdout === "function"
      ? readLines(child.stdout, throttle, stdout)
      : readChunks(child.stdout, throttle, keep),
  ]);
  // A command need not read its input.
  child.stdin?.on("error", () => {}).end(stdin);

  const killGroup = () => {
    try {
      if (child.pid) process.kill(-child.pid, "SIGKILL");
    } catch {
      // Nothing was left of it.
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
  undertaker.stdin.on("error", () => {}).end(child.signalCode && cleanUp.length > 0 ? "" : "\n");
  await buried;

  const drain = setTimeout(() => child.stdio.map((stream) => stream?.destroy()), DRAIN_MS);
  await closed;
  clearTimeout(drain);
  for (const result of await reading) if (result.status === "rejected") throw result.reason;
  signal?.throwIfAborted();

  // Like a shell, bubblewrap reports death by signal N as the code 128 + N.
  const code = child.exitCode ?? 128 + constants.signals[child.signalCode ?? "SIGKILL"];
  const killer = Object.entries(constants.signals).find(([, number]) => number === code - 128);
  return { code, signal: killer?.[0], timedOut, output };
}
