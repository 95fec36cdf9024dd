import { type ExecFileException, execFile } from "node:child_process";
import { pipeline, type Readable } from "node:stream";

type Options = {
  cwd?: string;
  /** The whole environment. Without it, the program gets ours. */
  env?: NodeJS.ProcessEnv;
  input?: Readable | Uint8Array | string;
  signal?: AbortSignal;
  timeoutMs?: number;
  /** The program is stopped when it prints more than this. */
  maxBytes?: number;
};

/** `stderr` says why the program did not start or was stopped, if it printed nothing itself. */
export type ProgramResult = { failed: boolean; isTruncated: boolean; stdout: Buffer; stderr: string };

const MAX_BYTES = 256 * 1024 * 1024;

/**
 * Runs a short-lived local program. A run starts about 30, and execa would double the processor time that each costs
 * this process. Use execa for one that may hang: only execa kills its child when this process exits.
 */
export async function runProgram(
  program: string,
  args: string[],
  options: Options = {},
): Promise<ProgramResult> {
  const { cwd, env, input, signal, timeoutMs: timeout, maxBytes: maxBuffer = MAX_BYTES } = options;
  let closed: Promise<unknown> | undefined;
  const result = await new Promise<ProgramResult>((resolve) => {
    const finish = (error: ExecFileException | null, stdout: Buffer, stderr: Buffer) =>
      resolve({
        failed: error !== null,
        isTruncated: error?.code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER",
        stdout,
        stderr: stderr.toString().trimEnd() || (error?.message ?? ""),
      });
    const child = execFile(
      program,
      args,
      { cwd, env, signal, timeout, maxBuffer, encoding: "buffer" },
      finish,
    );
    closed = new Promise((resolve) => child.once("close", resolve));
    // A program need not read its input.
    const stdin = child.stdin?.on("error", () => {});
    if (input === undefined || typeof input === "string" || input instanceof Uint8Array) stdin?.end(input);
    else if (stdin) pipeline(input, stdin, () => {});
  });
  // An abort is reported before the program has gone.
  await closed;
  return result;
}
