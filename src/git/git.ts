import type { Readable } from "node:stream";
import { execa } from "execa";
import { type ProgramResult, runProgram } from "../host/programs.ts";
import { repeatWhile } from "../host/timers.ts";
import { PermanentError, TransientError } from "../run/errors.ts";

/** GitHub may refuse a new token until `settledAt`. */
export type Remote = { url: string; token: string; settledAt?: number };

/** A remote that gets no credentials, and is reached only through `proxy`, which checks each host. */
export type Guest = { url: string; proxy: string };

/** git failed in one of the host's own repositories. The cause may be a damaged mirror. */
export class GitError extends Error {}

/** A fetch or push failed in a way that may be temporary. */
export class RemoteError extends TransientError {}

type Options = {
  /** One of the host's bare repositories, or the user's checkout for `familiard run`. Never a sandbox's workspace. */
  cwd: string;
  remote?: Remote | Guest;
  input?: Readable | string;
  env?: Record<string, string>;
  signal?: AbortSignal;
  /** Output beyond this many characters is dropped. */
  maxOutput?: number;
  keepsFinalNewline?: boolean;
};

const OLDEST_VERSION = "2.34";
const TIMEOUT_MS = 30 * 60_000;
const INHERITED = /^(PATH|(HTTPS?|NO|ALL)_PROXY|GIT_SSL_CA(INFO|PATH)|SSL_CERT_(FILE|DIR))$/i;

/** What a remote says when trying again will not help. */
const REFUSAL = /returned error: 4(?!08|29)\d\d|repository .*not found|couldn't find remote ref/i;

const UNKNOWN_TOKEN =
  /returned error: 40[13]|repository .*not found|could not read Username|Authentication failed/i;

/** Runs git with none of the host's configuration, and returns its output. */
export async function git(args: string[], options: Options): Promise<string> {
  const result = await tryGit(args, options);
  if (!result.failed || (result.isTruncated && options.maxOutput)) return result.stdout;
  options.signal?.throwIfAborted();
  throw gitError(args, result.stderr, options);
}

export function gitError(args: string[], stderr: string, { remote }: Pick<Options, "remote">): Error {
  const message = `git ${args[0]} failed: ${stderr.slice(-4000)}`;
  if (!remote) return new GitError(message);
  return REFUSAL.test(stderr) ? new PermanentError(message) : new RemoteError(message);
}

export async function tryGit(args: string[], options: Options) {
  const { maxOutput, keepsFinalNewline } = options;
  // No character takes more than four bytes.
  const result = await runGit(args, options, maxOutput && 4 * maxOutput);
  const stdout = result.stdout.toString().slice(0, maxOutput);
  return { ...result, stdout: keepsFinalNewline ? stdout : stdout.replace(/\r?\n$/, "") };
}

export async function gitBytes(args: string[], options: Options): Promise<Buffer> {
  const { failed, stdout, stderr } = await runGit(args, options);
  if (failed) throw gitError(args, stderr, options);
  return stdout;
}

async function runGit(args: string[], options: Options, maxBytes?: number): Promise<ProgramResult> {
  const { cwd, input, signal, remote } = options;
  const common = processOptions(options);
  if (!remote)
    return runProgram("git", args, {
      cwd,
      input,
      signal,
      maxBytes,
      env: common.env,
      timeoutMs: common.timeout,
    });

  // A fetch or push can hang, and must not outlive this process.
  const settledAt = ("settledAt" in remote && remote.settledAt) || 0;
  const result = await repeatWhile(
    () => execa("git", args, { ...common, stripFinalNewline: false }),
    ({ failed, stderr }, startedAt) => failed && startedAt < settledAt && UNKNOWN_TOKEN.test(stderr ?? ""),
  );
  const stderr = result.stderr?.trimEnd() || (result.shortMessage ?? "");
  return { failed: result.failed, isTruncated: false, stdout: Buffer.from(result.stdout ?? ""), stderr };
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
    "core.fsmonitor": "",
    "http.followRedirects": "false",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "120",
    ...(remote && settingsFor(remote)),
  });
  // The operator's `NO_PROXY` would let a guest's fetch go around its proxy.
  const isGuest = remote !== undefined && "proxy" in remote;
  const isInherited = (name: string) => INHERITED.test(name) && !(isGuest && /_PROXY$/i.test(name));
  // In the environment, the token stays out of command lines and files.
  const env = Object.fromEntries([
    ...Object.keys(process.env).flatMap((name) => (isInherited(name) ? [[name, process.env[name]]] : [])),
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

function settingsFor(remote: Remote | Guest): Record<string, string> {
  if ("proxy" in remote) return { "http.proxy": remote.proxy, "http.followRedirects": "initial" };
  return { [`http.${remote.url}.extraHeader`]: `Authorization: ${basicAuth(remote.token)}` };
}

export function basicAuth(token: string): string {
  return `Basic ${btoa(`x-access-token:${token}`)}`;
}

export async function checkGit(): Promise<string> {
  const { stdout } = await tryGit(["--version"], { cwd: "/" });
  const version = /\d+\.\d+/.exec(stdout)?.[0];
  if (!version) throw new Error("git is not installed, or does not run. Install it (apt install git).");
  if (version.localeCompare(OLDEST_VERSION, "en", { numeric: true }) < 0) {
    throw new Error(`git ${version} is too old. Install ${OLDEST_VERSION} or later.`);
  }
  return version;
}
