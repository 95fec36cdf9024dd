import { existsSync, realpathSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { git, tryGit } from "./git.ts";

/** Where the default branch is looked for. A remote's comes first, so that commits which were not pushed count as the change. */
const DEFAULT_BRANCHES = ["origin/HEAD", "origin/main", "origin/master", "main", "master"];

export type LocalRepository = Awaited<ReturnType<typeof copyRepository>>;

/**
 * Makes a bare copy of the user's repository in `folder`. A sandbox never sees the original, with its remotes and
 * hooks.
 */
export async function copyRepository(path: string, folder: string) {
  const root = workingTreeAbove(path);
  if (root === undefined)
    throw new Error(`${path} is not in a git repository's working tree. Name one with --repo.`);
  await git(["rev-parse", "--show-toplevel"], { cwd: root });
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

  const remotes = (await gitOutput("config", "--get-regexp", "^remote\\..*\\.url$"))
    .split("\n")
    .map((line) => line.split(" "));
  return {
    root,
    source,
    head,
    branch,
    /** The address that it was cloned from, or "". */
    origin: (remotes.find(([name]) => name === "remote.origin.url") ?? remotes[0])?.[1] ?? "",
    branches: new Set(
      (await gitOutput("for-each-ref", "--format=%(refname:strip=2)", "refs/heads")).split("\n"),
    ),
    hasUncommitted: (await gitOutput("--no-optional-locks", "status", "--porcelain")) !== "",
  };
}

/**
 * The top of the working tree that holds `folder`. git is not asked, because it would also accept a folder that is laid
 * out as a bare repository. A clone can contain one, with a configuration that starts programs. It cannot contain `.git`.
 */
export function workingTreeAbove(folder: string): string | undefined {
  if (!existsSync(folder)) return undefined;
  const real = realpathSync(folder);
  if (existsSync(join(real, ".git"))) return real;
  return real === dirname(real) ? undefined : workingTreeAbove(dirname(real));
}

/** Whether the file at `path` is under version control, and so may have come with a clone. */
export async function isTracked(path: string): Promise<boolean> {
  const root = workingTreeAbove(dirname(path));
  if (root === undefined) return false;
  // With `--git-dir`, git also answers in a repository that another user owns.
  const args = ["--git-dir=.git", "ls-files", "--", `:(literal,icase)${relative(root, resolve(path))}`];
  return (await tryGit(args, { cwd: root })).stdout !== "";
}

/** Where git-lfs keeps the objects of the checkout at `root`. */
export async function lfsFolderOf(root: string): Promise<string> {
  const gitDir = await git(["rev-parse", "--git-common-dir"], { cwd: root });
  const { stdout: configured } = await tryGit(["config", "lfs.storage"], { cwd: root });
  return resolve(root, gitDir, configured || "lfs");
}

/**
 * The commit on which HEAD began to differ from `ref`, or else from the default branch. In the copy, that becomes the tip
 * of the default branch, as workflows know it.
 */
export async function chooseBase(
  { root, source, head, branch }: LocalRepository,
  ref?: string,
): Promise<string> {
  const ask = async (...args: string[]) => (await tryGit(args, { cwd: root })).stdout;
  const branchOf = async (name: string) =>
    /^refs\/(?:heads|remotes\/[^/]+)\/(.+)$/.exec(
      await ask("rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", name),
    )?.[1];
  const names = await Promise.all(DEFAULT_BRANCHES.map(branchOf));
  const usual = DEFAULT_BRANCHES.find((_, index) => names[index]);
  const named = ref ?? usual;
  if (named === undefined)
    throw new Error("There is no default branch here to compare with. Name one with --base.");

  const tip = await ask("rev-parse", "--verify", "--quiet", "--end-of-options", `${named}^{commit}`);
  if (!tip) throw new Error(`--base: there is no branch or commit ${named}.`);
  const base = await ask("merge-base", tip, head);
  if (!base)
    throw new Error(
      `HEAD has no commit in common with ${named}. If this clone is shallow, run: git fetch --unshallow`,
    );

  const target = `refs/heads/${(await branchOf(named)) ?? names.find(Boolean) ?? branch}`;
  await git(["update-ref", target, base], { cwd: source });
  await git(["symbolic-ref", "HEAD", target], { cwd: source });
  return base;
}
