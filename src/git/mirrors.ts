import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { removeTree } from "../host/folders.ts";
import { Turns } from "../host/turns.ts";
import { git, type Remote } from "./git.ts";

/** A bare copy of a repository, with the commit of each branch as of its last fetch. */
export type Mirror = { path: string; branches: Map<string, string>; pullHead?: string };

type Sync = {
  repoId: number;
  remote: Remote;
  defaultBranch: string;
  pullNumber?: number;
  signal?: AbortSignal;
};

/** One mirror for each repository. They hold only what GitHub served, and can be deleted while familiard is stopped. */
export class Mirrors {
  readonly #folder: string;
  readonly #turns = new Turns<number>();

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** Brings a mirror up to date. Fetches into one mirror take turns, since git would fail one of them. */
  sync(sync: Sync): Promise<Mirror> {
    return this.#turns.take(sync.repoId, () => this.#fetch(sync));
  }

  remove(repoId: number): Promise<void> {
    return this.#turns.take(repoId, () => removeTree(join(this.#folder, `${repoId}.git`)));
  }

  async #fetch({ repoId, remote, defaultBranch, pullNumber, signal }: Sync): Promise<Mirror> {
    const cwd = join(this.#folder, `${repoId}.git`);
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    // Readable whatever the umask, because the sandbox may be another user. The folder above keeps others out.
    await git(["init", "--quiet", "--bare", "--template=", "--shared=0644", cwd], { cwd: this.#folder });
    await git(["symbolic-ref", "HEAD", `refs/heads/${defaultBranch}`], { cwd });

    // A fork's commits, and those of a deleted branch, exist only under refs/pull.
    const pullRef = pullNumber === undefined ? undefined : `refs/pull/${pullNumber}/head`;
    const refs = ["refs/heads/*", "refs/tags/*", ...(pullRef ? [pullRef] : [])];
    const refspecs = refs.map((ref) => `+${ref}:${ref}`);
    await git(["fetch", "--quiet", "--prune", "--no-write-fetch-head", remote.url, ...refspecs], {
      cwd,
      remote,
      signal,
    });

    const listing = await git(["for-each-ref", "--format=%(objectname) %(refname:strip=2)", "refs/heads"], {
      cwd,
    });
    const lines = listing.split("\n").filter(Boolean);
    return {
      path: cwd,
      branches: new Map(
        lines.map((line) => [line.slice(line.indexOf(" ") + 1), line.slice(0, line.indexOf(" "))]),
      ),
      pullHead: pullRef && (await git(["rev-parse", "--verify", pullRef], { cwd })),
    };
  }
}
