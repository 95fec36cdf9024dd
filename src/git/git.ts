import type { Readable } from "node:stream";
import { execa } from "execa";
import { PermanentError, TransientError } from "../run/errors.ts";

export type Remote = { url: string; token: string };

/** git failed in one of the host's own repositories. The cause may be a damaged mirror. */
export class GitError extends Error {}

/** A fetch or push failed in a way that may pass. */
export class RemoteError extends TransientError {}

type Options = {
  /** A bare repository of the host's own. Never a workspace. */
  cwd: string;
  remote?: Remote;
  input?: Readable | string;
  env?: Record<string, string>;
  signal?: AbortSignal;
  /** Output beyond this many characters is dropped. */
  maxOutput?: number;
  keepsFinalNewline?: boolean;
};

const OLDEST_VERSION = "2.34";
const MAX_BYTES = 256 * 1024 * 1024;
const TIMEOUT_MS = 30 * 60_000;
const INHERITED = /^(PATH|(HTTPS?|NO|ALL)_PROXY|GIT_SSL_CA(INFO|PATH)|SSL_CERT_(FILE|DIR))$/i;

/** What a remote says when trying again will not help. */
const REFUSAL = /returned error: 4(?!08|29)\d\d|repository .*not found|couldn't find remote ref/i;

/** Runs git with none of the host's configuration, and returns its output. */
export async function git(args: string[], options: Options): Promise<string> {
  const result = await tryGit(args, options);
  if (!result.failed || result.isMaxBuffer) return result.stdout;
  options.signal?.throwIfAborted();
  throw gitError(args, result.stderr || (result.shortMessage ?? ""), options);
}

export function gitError(args: string[], stderr: string, { remote }: Pick<Options, "remote">): Error {
  const message = `git ${args[0]} failed: ${stderr.slice(-4000)}`;
  if (!remote) return new GitError(message);
  return REFUSAL.test(stderr) ? new PermanentError(message) : new RemoteError(message);
}

export function tryGit(args: string[], options: Options) {
  const { maxOutput, keepsFinalNewline } = options;
  return execa("git", args, {
    ...processOptions(options),
    maxBuffer: maxOutput && { stdout: maxOutput },
    stripFinalNewline: !keepsFinalNewline,
  });
}

export async function gitBytes(args: string[], options: Options): Promise<Buffer> {
  const { failed, stdout, stderr } = await execa("git", args, {
    ...processOptions(options),
    encoding: "buffer",
    maxBuffer: MAX_BYTES,
    stripFinalNewline: false,
  });
  if (failed) throw gitError(args, Buffer.from(stderr).toString(), options);
  return Buffer.from(stdout.buffer, stdout.byteOffset, stdout.length);
}

/** Output of any size, piece by piece. */
export async function* gitStream(args: string[], options: Options): AsyncGenerator<Uint8Array> {
  const child = execa("git", args, { ...processOptions(options), buffer: { stdout: false } });
  yield* child.iterable({ binary: true });
  const { failed, stderr } = await child;
  if (failed) throw gitError(args, stderr, options);
}

function processOptions({ cwd, remote, input, signal, env: given }: Options) {
  const settings = Object.entries({
    // Runs borrow the mirror's objects, so nothing may repack them.
    "gc.auto": "0",
    "maintenance.auto": "false",
    "core.quotePath": "false",
    "core.hooksPath": "/dev/null",
    "http.followRedirects": "false",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "120",
    ...(remote && {
      [`http.${remote.url}.extraHeader`]: `Authorization: Basic ${btoa(`x-access-token:${remote.token}`)}`,
    }),
  });
  // In the environment, the token stays out of command lines and files.
  const env = Object.fromEntries([
    ...Object.keys(process.env).flatMap((name) => (INHERITED.test(name) ? [[name, process.env[name]]] : [])),
    ...settings.flatMap(([key, value], index) => [
      [`GIT_CONFIG_KEY_${index}`, key],
      [`GIT_CONFIG_VALUE_${index}`, value],
    ]),
  ]);
  return {
    cwd,
    env: {
      ...env,
      ...given,
      GIT_CONFIG_COUNT: String(settings.length),
      GIT_CONFIG_NOSYSTEM: "1",
      GIT_TERMINAL_PROMPT: "0",
      LC_ALL: "C",
    },
    extendEnv: false,
    input: input ?? "",
    cancelSignal: signal,
    timeout: TIMEOUT_MS,
    reject: false,
  } as const;
}

export async function checkGit(): Promise<string> {
  const { stdout } = await tryGit(["--version"], { cwd: "/" });
  const version = /\d+\.\d+/.exec(stdout ?? "")?.[0];
  if (!version) throw new Error("git is not installed, or does not run. Install it (apt install git).");
  if (version.localeCompare(OLDEST_VERSION, "en", { numeric: true }) < 0) {
    throw new Error(`git ${version} is too old. Install ${OLDEST_VERSION} or later.`);
  }
  return version;
}
