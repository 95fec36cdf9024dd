import { PermanentError } from "../run/errors.ts";
import { type Guest, git, gitError, type Remote, tryGit } from "./git.ts";

type From = { path: string } | { remote: Remote | Guest };

/** A tree that names `.git` or `..` could not be checked out. Padded modes are a harmless oddity of old tools. */
const CHECK_OBJECTS = ["-c", "fetch.fsckObjects=true", "-c", "fetch.fsck.zeroPaddedFilemode=ignore"];

/** A server that wants credentials makes git prompt for a username, which fails because prompts are off. */
const NEEDS_CREDENTIALS = /could not read Username|Authentication failed/;
const NO_SUCH_COMMIT = /not our ref|couldn't find remote ref|no such remote ref/;
const ONLY_GIVES_REFS = /unadvertised object|does not support shallow/;

/** Fetches a commit into the bare repository `cwd`, as its HEAD. Its history comes too only if the server insists. */
export async function fetchCommit(
  commit: string,
  from: From,
  { cwd, signal }: { cwd: string; signal: AbortSignal },
): Promise<void> {
  const remote = "remote" in from ? from.remote : undefined;
  const address = "remote" in from ? from.remote.url : from.path;
  const env = { GIT_DIR: cwd, GIT_ALLOW_PROTOCOL: remote ? "http:https" : "file" };
  // With `--keep` the objects stay in one pack, which is quick to link into a sandbox.
  const command = [
    "fetch",
    "--quiet",
    "--keep",
    "--no-tags",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
  ];
  const fetch = (...args: string[]) =>
    tryGit([...CHECK_OBJECTS, ...command, ...args], { cwd, env, remote, signal });

  let result = await fetch("--depth=1", "--", address, commit);
  if (result.failed && ONLY_GIVES_REFS.test(result.stderr))
    result = await fetch("--", address, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*");
  signal.throwIfAborted();

  const { failed, stderr } = result;
  if (failed && NEEDS_CREDENTIALS.test(stderr)) throw new PermanentError("its server asks for credentials");
  if (failed && !NO_SUCH_COMMIT.test(stderr)) {
    const error = gitError(command, stderr, { remote });
    throw error instanceof PermanentError
      ? new PermanentError("its server does not have it, or refuses it")
      : error;
  }
  if ((await tryGit(["cat-file", "-t", commit], { cwd, env })).stdout !== "commit")
    throw new PermanentError(`its repository has no commit ${commit.slice(0, 7)}`);
  await git(["update-ref", "--no-deref", "HEAD", commit], { cwd, env });
}
