import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { git, tryGit } from "./git.ts";

export type LocalRepository = Awaited<ReturnType<typeof copyRepository>>;

/**
 * Makes a bare copy of the user's repository in `folder`. A sandbox never sees the original, with its remotes and
 * hooks.
 */
export async function copyRepository(path: string, folder: string) {
  const found = existsSync(path) ? await tryGit(["rev-parse", "--show-toplevel"], { cwd: path }) : undefined;
  if (!found || found.failed)
    throw new Error(
      `${path} is not in a git repository's working tree. Name one with --repo.\n${found?.stderr ?? ""}`.trim(),
    );
  const root = found.stdout;
  const gitOutput = async (...args: string[]) => (await tryGit(args, { cwd: root })).stdout;

  const head = await gitOutput("rev-parse", "--verify", "--quiet", "HEAD");
  if (!head) throw new Error(`${root} has no commit yet. Make one first.`);
  const branch = (await gitOutput("symbolic-ref", "--quiet", "--short", "HEAD")) || "detached";

  const source = join(folder, "source.git");
  await git(
    ["init", "--quiet", "--bare", "--template=", "--shared=0644", `--initial-branch=${branch}`, source],
    { cwd: folder },
  );
  const refspecs = [
    `HEAD:refs/heads/${branch}`,
    "refs/heads/*:refs/heads/*",
    `^refs/heads/${branch}`,
    "refs/tags/*:refs/tags/*",
  ];
  await git(["fetch", "--quiet", "--update-shallow", root, ...refspecs], { cwd: source });

  return {
    root,
    source,
    head,
    branch,
    branches: new Set(
      (await gitOutput("for-each-ref", "--format=%(refname:strip=2)", "refs/heads")).split("\n"),
    ),
    hasUncommitted: (await gitOutput("--no-optional-locks", "status", "--porcelain")) !== "",
  };
}

/** Where git-lfs keeps the objects of the checkout at `root`. */
export async function lfsFolderOf(root: string): Promise<string> {
  const gitDir = await git(["rev-parse", "--git-common-dir"], { cwd: root });
  const { stdout: configured } = await tryGit(["config", "lfs.storage"], { cwd: root });
  return resolve(root, gitDir, configured || "lfs");
}
