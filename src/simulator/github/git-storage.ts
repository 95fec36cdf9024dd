import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { git, tryGit } from "../../git/git.ts";
import { isPull, type PullIssue, type Repository } from "./world.ts";

/**
 * By path: a file's text, an entry with another mode, or `null` to delete it. A submodule's `content` is its commit
 * id.
 */
export type Files = Record<string, string | null | { mode: "100755" | "120000" | "160000"; content: string }>;

/** Rejects what GitHub rejects: hidden refs, what a rule forbids, workflows from an App without that permission, and files over 100 MB. */
const PRE_RECEIVE = `#!/bin/sh
has_rule() { case "$RULES" in *" $1 "*) ;; *) return 1 ;; esac; }
violates() { echo "error: GH013: Repository rule violations found for $ref: $1"; exit 1; }
matches() { grep -Pzq "\\A$1."; }
while read -r old new ref; do
  case "$ref" in refs/pull/*) echo "deny updating a hidden ref"; exit 1 ;; esac
  case "$old" in 0000000000*) is_new=1 ;; *) is_new= ;; esac

  if [ -n "\${RULES#  }" ]; then
    if [ -n "$is_new" ]; then has_rule creation; else has_rule update || has_rule pull_request; fi && violates "Cannot write to this ref."
    [ -z "$is_new" ] || printf %s "\${ref#refs/heads/}" | matches "$NAME_PATTERN" || violates "Branch name must match."
    for commit in $(git rev-list "$new" --not --branches); do
      ! has_rule required_signatures || git cat-file commit "$commit" | grep -q '^gpgsig ' || violates "Commits must have verified signatures."
      ! has_rule required_linear_history || ! git rev-parse -q --verify "$commit^2" >/dev/null || violates "This branch must not contain merge commits."
      git log -1 --format=format:%B "$commit" | matches "$MESSAGE_PATTERN" || violates "Commit message must match."
    done
  fi

  if [ -z "$MAY_CHANGE_WORKFLOWS" ]; then
    workflow=$(git log --cc --format= --name-only "$new" --not --all -- .github/workflows | grep . | head -n 1)
    # A new branch also counts as changing a workflow if no other branch has that as it does.
    if [ -z "$workflow" ] && [ -n "$is_new" ] && own=$(git rev-parse -q --verify "$new:.github/workflows"); then
      git for-each-ref --format='%(refname):.github/workflows' refs/heads | git cat-file --batch-check | grep -q "^$own" || workflow=.github/workflows
    fi
    if [ -n "$workflow" ]; then
      echo "refusing to allow a GitHub App to create or update workflow \\\`$workflow\\\` without \\\`workflows\\\` permission"
      exit 1
    fi
  fi
  git rev-list --objects "$new" --not --all | git cat-file --batch-check='%(objectsize) %(rest)' |
    awk '$1 > 104857600 { print "error: File " $2 " exceeds the file size limit of 100.00 MB"; exit 1 }' || exit 1
done
`;

const CONFIG = "[core]\nbare = true\n[receive]\nautogc = false\n";

// Tests create hundreds of these repositories, and starting git is most of the cost. So the simplest operations read
// and write git's files directly.

export async function createGitStorage({ gitDir, defaultBranch }: Repository): Promise<void> {
  for (const folder of ["hooks", "objects/pack", "refs"])
    await mkdir(join(gitDir, folder), { recursive: true });
  await writeFile(join(gitDir, "HEAD"), `ref: refs/heads/${defaultBranch}\n`);
  await writeFile(join(gitDir, "config"), CONFIG);
  await writeFile(join(gitDir, "hooks/pre-receive"), PRE_RECEIVE, { mode: 0o755 });
}

export async function commitOf(repo: Repository, revision: string): Promise<string | undefined> {
  const cwd = repo.gitDir;
  const isBranch = /^(HEAD$|refs\/)/.test(revision) && !revision.includes("..");
  if (isBranch && !existsSync(join(cwd, "packed-refs"))) {
    const text = (await readFile(join(cwd, revision), "utf8").catch(() => undefined))?.trim();
    return text?.startsWith("ref: ") ? commitOf(repo, text.slice("ref: ".length)) : text;
  }
  const { failed, stdout } = await tryGit(["rev-parse", "--verify", `${revision}^{commit}`], { cwd });
  return failed ? undefined : stdout;
}

/** A pull request's head. While it is open, `refs/pull/N/head` follows its branch. */
export async function headOf(
  repo: Repository,
  { number, state, pull }: PullIssue,
): Promise<string | undefined> {
  const ref = `refs/pull/${number}/head`;
  const tip = pull.isFork || state === "closed" ? undefined : await commitOf(repo, `refs/heads/${pull.head}`);
  const current = await commitOf(repo, ref);
  if (tip && tip !== current) await tryGit(["update-ref", ref, tip], { cwd: repo.gitDir });
  return tip ?? current;
}

/** Updates `refs/pull/N/head` for every open pull request. */
export async function movePullRefs(repo: Repository): Promise<void> {
  for (const issue of repo.issues.filter(isPull)) if (issue.state === "open") await headOf(repo, issue);
}

/** Commits on `ref`, as a person's push would. A new ref starts from the default branch. */
export async function commit(repo: Repository, ref: string, files: Files, message = "Update"): Promise<void> {
  const parent = (await commitOf(repo, ref)) ?? (await commitOf(repo, "HEAD"));
  const data = (text: string) => `data ${Buffer.byteLength(text)}\n${text}`;
  const changes = Object.entries(files).map(([name, file]) => {
    const path = JSON.stringify(name);
    if (file === null) return `D ${path}`;
    const { mode, content } = typeof file === "string" ? { mode: "100644", content: file } : file;
    return mode === "160000" ? `M ${mode} ${content} ${path}` : `M ${mode} inline ${path}\n${data(content)}`;
  });
  const header = [
    `commit ${ref}`,
    "committer Alice <alice@example.com> now",
    data(message),
    ...(parent ? [`from ${parent}`] : []),
  ];
  const input = Readable.from([`${[...header, ...changes].join("\n")}\n`]);
  await git(["fast-import", "--quiet", "--date-format=now"], { cwd: repo.gitDir, input });
}
