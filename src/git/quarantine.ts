import { createReadStream } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { PermanentError } from "../run/errors.ts";
import type { Patch } from "../run/publish-result.ts";
import { codeBlock } from "../text/markdown.ts";
import { git, gitError, type Remote, RemoteError, tryGit } from "./git.ts";

const MAX_HEADER_BYTES = 1024 * 1024;

const TRANSIENT_REJECTION =
  /^(failure|internal server error|failed to (update ref|lock)|cannot lock ref|unable to determine .* due to timeout)/i;

export type PushResult = { kind: "pushed" } | { kind: "moved" } | { kind: "rejected"; detail: string };

/** `prerequisites` are the commits that the bundle builds on, and does not contain. */
export async function readBundleHeader(bundle: string) {
  const start = await buffer(createReadStream(bundle, { end: MAX_HEADER_BYTES }));
  const headerEnd = start.indexOf("\n\n");
  const header = start.toString("latin1", 0, headerEnd);
  const head = /^([0-9a-f]{40}) HEAD$/m.exec(header)?.[1];
  if (!head) throw new PermanentError("The run's work is not a git bundle.");
  const prerequisites = header.match(/(?<=\n-)[0-9a-f]{40}/g) ?? [];
  return { head, prerequisites, packStart: headerEnd + 2 };
}

/** A run's commits, in a throwaway repository that borrows the mirror's objects and adds nothing to it. */
export class Quarantine {
  /** Changes when the commits are rewritten. */
  head: string;
  readonly cwd: string;
  /** The repository's commits that the work builds on. */
  readonly prerequisites: string[];

  private constructor(cwd: string, head: string, prerequisites: string[]) {
    this.prerequisites = prerequisites;
    this.cwd = cwd;
    this.head = head;
  }

  /** For commits that the mirror has. */
  static async at({ head, mirror, folder }: { head: string; mirror: string; folder: string }) {
    const cwd = join(folder, "quarantine.git");
    await git(["init", "--quiet", "--bare", "--template=", cwd], { cwd: folder });
    await writeFile(join(cwd, "objects/info/alternates"), `${join(mirror, "objects")}\n`);
    return new Quarantine(cwd, head, [head]);
  }

  /** Unpacks a bundle, checking every object in it. */
  static async receive({ bundle, mirror, folder }: { bundle: string; mirror: string; folder: string }) {
    const { head, prerequisites, packStart } = await readBundleHeader(bundle);
    const { cwd } = await Quarantine.at({ head, mirror, folder });
    // Before git 2.46, fetching from a bundle ignores fsckObjects.
    const pack = createReadStream(bundle, { start: packStart });
    await git(["index-pack", "--strict", "--fix-thin", "--stdin"], { cwd, input: pack });
    await git(["rev-parse", "--verify", `${head}^{commit}`], { cwd });
    return new Quarantine(cwd, head, prerequisites);
  }

  async isAncestor(ancestor: string, descendant: string): Promise<boolean> {
    return !(await tryGit(["merge-base", "--is-ancestor", ancestor, descendant], { cwd: this.cwd })).failed;
  }

  /** The commit on which the harness began its own commits. That is `start`, unless it went to another. */
  async forkPoint(start: string): Promise<string> {
    const { prerequisites, cwd } = this;
    if (prerequisites.length <= 1) return prerequisites[0] ?? start;
    const line = await git(
      ["rev-list", "--first-parent", "--parents", this.head, "--not", ...prerequisites],
      { cwd },
    );
    return line.split("\n").at(-1)?.split(" ")[1] ?? start;
  }

  /** What a patch must be made from, so that it undoes nothing which the work only lacks. */
  async patchBase(start: string): Promise<string> {
    const buildsOnStart = this.prerequisites.includes(start) || (await this.isAncestor(start, this.head));
    return buildsOnStart ? start : this.forkPoint(start);
  }

  /**
   * The change as a patch or, when its code block is longer than `limit`, as a list of files. No redactor can
   * read a binary patch, so binary files are only named unless `withBinaries` is set.
   */
  async patchFrom(
    commit: string,
    limit: number,
    { withBinaries }: { withBinaries: boolean },
  ): Promise<Patch> {
    const diff = (format: string) =>
      git(["diff", format, commit, this.head], {
        cwd: this.cwd,
        maxOutput: limit + 1,
        keepsFinalNewline: true,
      });
    const patch = await diff(withBinaries ? "--binary" : "--patch");
    if (codeBlock(patch).length < limit) return { text: patch, isWhole: true };
    return { text: await diff("--stat=100,70,100"), isWhole: false };
  }

  /** The diff of some paths, as text even if they are binary, cut at about `limit` characters. */
  async excerptFrom(commit: string, paths: string[], limit: number): Promise<string> {
    const literal = paths.map((path) => `:(literal)${path}`);
    const diff = await git(["diff", "--text", commit, this.head, "--", ...literal], {
      cwd: this.cwd,
      maxOutput: limit + 1,
    });
    const shown = diff.replace(/[^\P{Cc}\t\r\n]/gu, "\ufffd");
    return shown.length < limit ? shown : shown.replace(/.*$/, "[The rest is too long to show.]");
  }

  /** Copies the commits to a new branch of a local repository, and changes nothing else there. */
  async copyToBranch(repository: string, branch: string): Promise<void> {
    await git(["update-ref", "refs/heads/work", this.head], { cwd: this.cwd });
    await git(
      ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", this.cwd, `work:refs/heads/${branch}`],
      { cwd: repository },
    );
  }

  /** Adds the commits of one of the remote's refs. */
  async fetch(remote: Remote, ref: string): Promise<void> {
    await git(["fetch", "--quiet", "--no-tags", remote.url, `+${ref}:${ref}`], { cwd: this.cwd, remote });
  }

  /** Pushes only if `branch` is still at `expected`. Without `expected`, the branch must not exist. */
  push(remote: Remote, branch: string, expected: string | undefined): Promise<PushResult> {
    const ref = `refs/heads/${branch}`;
    return this.#push(remote, ref, `--force-with-lease=${ref}:${expected ?? ""}`);
  }

  /** Pushes to a ref that is the run's own, whatever it holds. */
  overwrite(remote: Remote, ref: string): Promise<PushResult> {
    return this.#push(remote, ref, "--force");
  }

  async #push(remote: Remote, ref: string, condition: string): Promise<PushResult> {
    const args = ["push", "--porcelain", condition, remote.url, `${this.head}:${ref}`];
    const { failed, stdout, stderr } = await tryGit(args, { cwd: this.cwd, remote });
    if (!failed) return { kind: "pushed" };

    if (/\t\[rejected\]/.test(stdout)) return { kind: "moved" };
    const reason = /\t\[remote rejected\] \((.*)\)/.exec(stdout)?.[1];
    if (reason === undefined) throw gitError(args, stderr, { remote });
    if (TRANSIENT_REJECTION.test(reason)) throw new RemoteError(`git push failed: ${reason}`);
    const remoteLines = stderr.split("\n").filter((line) => line.startsWith("remote: "));
    return {
      kind: "rejected",
      detail: [...remoteLines.map((line) => line.slice("remote: ".length).trimEnd()), reason].join("\n"),
    };
  }
}
