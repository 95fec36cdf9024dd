import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, rm, stat, utimes } from "node:fs/promises";
import { join } from "node:path";
import { DEFAULT_TIMINGS } from "../config/timings.ts";
import { KeyedMutex } from "../host/concurrency.ts";
import { messageOf } from "../host/errors.ts";
import { removeTree } from "../host/folders.ts";
import { RetryLater, TransientError } from "../run/errors.ts";
import { GitError, git, type Remote, tryGit } from "./git.ts";

/** A bare copy of a repository, with the commit of each branch as of its last fetch. */
export type Mirror = { path: string; branches: Map<string, string>; pullHead?: string };

type Sync = {
  repoId: number;
  remote: Remote;
  defaultBranch: string;
  pullNumber?: number;
  signal?: AbortSignal;
};

const IDLE_DAYS = 14;
const EXTRAS_IDLE_DAYS = 3;
const MAX_LOOSE_OBJECTS = 5000;
const MAX_PACKS = 50;

// These are matched only against git's output on a mirror itself, which no harness has written to.
const DAMAGE =
  /corrupt|bad (object|config|tree)|unable to (read|unpack)|object file|packfile|not a (git repo|valid)|missing|broken|did not send all|nonexistent object|invalid object/i;
const LEFT_LOCKED = /\.lock': File exists|could not lock config/;

/** One mirror for each repository. They hold only what GitHub served, and can be deleted while familiard is stopped. */
export class Mirrors {
  readonly #folder: string;
  readonly #mirrorLock: KeyedMutex<number>;
  readonly #pushLock: KeyedMutex<number>;

  constructor(folder: string, { gitPatienceMs } = DEFAULT_TIMINGS) {
    this.#folder = folder;
    // So a repository whose git hangs takes up one place in a queue's workers, and not all of them.
    const patience = {
      ms: gitPatienceMs,
      error: () => new RetryLater(gitPatienceMs, "git is still busy with the repository."),
    };
    this.#mirrorLock = new KeyedMutex(patience);
    this.#pushLock = new KeyedMutex(patience);
  }

  has(repoId: number): boolean {
    return existsSync(this.#pathOf(repoId));
  }

  /** Brings a mirror up to date. Fetches into one mirror take turns, since git would fail one of them. */
  sync(sync: Sync): Promise<Mirror> {
    return this.#mirrorLock.run(sync.repoId, () =>
      this.#fetch(sync).catch(async (error) => {
        throw await explainFetchError(error, this.#pathOf(sync.repoId));
      }),
    );
  }

  /** Pushes to one repository take turns too, so that only one of them can hang. */
  push<T>(repoId: number, push: () => Promise<T>): Promise<T> {
    return this.#pushLock.run(repoId, push);
  }

  /** Lets a job step aside before it has spent anything on a repository whose git is stalled. */
  throwIfStalled(repoId: number, need: "fetch" | "fetch and push"): void {
    this.#mirrorLock.throwIfStalled(repoId);
    if (need === "fetch and push") this.#pushLock.throwIfStalled(repoId);
  }

  remove(repoId: number): Promise<void> {
    return this.#mirrorLock.run(repoId, async () => {
      await Promise.all([this.#pathOf(repoId), this.linkedContentOf(repoId)].map(removeTree));
    });
  }

  /** The folder for a repository's submodules and LFS objects. It is not in the mirror, which each of its runs can read. */
  linkedContentOf(repoId: number): string {
    return join(this.#folder, `${repoId}.extras`);
  }

  /** Removes a mirror if `git fsck` finds it damaged, so that the next try fetches it anew. */
  async removeIfDamaged(repoId: number): Promise<boolean> {
    const cwd = this.#pathOf(repoId);
    if (!existsSync(cwd)) return false;
    const { failed, stdout, stderr } = await tryGit(["--git-dir=.", "fsck", "--no-dangling"], { cwd });
    // A repository's history may have oddities of its own, which are no damage.
    const complaints = `${stdout}\n${stderr}`.replace(/^(error|warning) in \w+ \w+:.*/gm, "");
    const isDamaged = failed && DAMAGE.test(complaints);
    if (isDamaged) await this.remove(repoId);
    return isDamaged;
  }

  /** Removes the mirrors that are out of use, and packs the rest. No object is dropped, since a run may be borrowing it. */
  async tidy(): Promise<void> {
    for (const name of await readdir(this.#folder).catch(() => [])) {
      const repoId = Number.parseInt(name, 10);
      if (name.endsWith(".extras")) {
        await removeIdleEntries(this.linkedContentOf(repoId));
        continue;
      }
      const cwd = this.#pathOf(repoId);
      await this.#mirrorLock.run(repoId, async () => {
        const used = await stat(join(cwd, "HEAD")).catch(() => undefined);
        if (Date.now() - (used?.mtimeMs ?? 0) > IDLE_DAYS * 86_400_000) return removeTree(cwd);
        const { stdout } = await tryGit(["--git-dir=.", "count-objects", "-v"], { cwd });
        const figure = (what: string) => Number(new RegExp(`^${what}: (\\d+)`, "m").exec(stdout)?.[1]);
        if (figure("count") > MAX_LOOSE_OBJECTS || figure("packs") > MAX_PACKS)
          await tryGit(["repack", "-adkq"], { cwd });
      });
    }
  }

  #pathOf(repoId: number): string {
    return join(this.#folder, `${repoId}.git`);
  }

  async #fetch({ repoId, remote, defaultBranch, pullNumber, signal }: Sync): Promise<Mirror> {
    const cwd = this.#pathOf(repoId);
    if (!existsSync(join(cwd, "objects/pack"))) {
      await mkdir(this.#folder, { recursive: true, mode: 0o700 });
      // Readable whatever the umask, because the sandbox may be another user. The folder above keeps others out.
      const flags = [
        "--quiet",
        "--bare",
        "--template=",
        "--shared=0644",
        `--initial-branch=${defaultBranch}`,
      ];
      await git(["init", ...flags, cwd], { cwd: this.#folder });
    }
    // Named outright, or git would take a damaged mirror for a folder of some repository further up.
    const options = { cwd, env: { GIT_DIR: cwd } };
    // The time of this file says when the mirror was last used.
    const [headFile, head] = [join(cwd, "HEAD"), `refs/heads/${defaultBranch}`];
    const isHeadRight = (await readFile(headFile, "utf8").catch(() => "")) === `ref: ${head}\n`;
    await (isHeadRight
      ? utimes(headFile, new Date(), new Date())
      : git(["symbolic-ref", "HEAD", head], options));

    // A fork's commits, and those of a deleted branch, exist only under refs/pull.
    const pullRef = pullNumber === undefined ? undefined : `refs/pull/${pullNumber}/head`;
    const refs = ["refs/heads/*", "refs/tags/*", ...(pullRef ? [pullRef] : [])];
    const refspecs = refs.map((ref) => `+${ref}:${ref}`);
    try {
      await git(["fetch", "--quiet", "--prune", "--no-write-fetch-head", remote.url, ...refspecs], {
        ...options,
        remote,
        signal,
      });
    } finally {
      await removePartialPacks(cwd);
    }

    const listing = await git(
      ["for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", ...(pullRef ? [pullRef] : [])],
      options,
    );
    const commitsOf = (pattern: RegExp) =>
      Array.from(listing.matchAll(pattern), ([, commit = "", name = ""]) => [name, commit] as const);
    return {
      path: cwd,
      branches: new Map(commitsOf(/^(\w+) refs\/heads\/(.*)/gm)),
      pullHead: commitsOf(/^(\w+) refs\/pull\//gm)[0]?.[1],
    };
  }
}

/** A git that was killed leaves lock files. They are removed, and the mirror stays, since runs may be using it. */
async function explainFetchError(error: unknown, mirror: string): Promise<unknown> {
  const message = messageOf(error);
  if (!LEFT_LOCKED.test(message)) return DAMAGE.test(message) ? new GitError(message) : error;
  for (const path of await readdir(mirror, { recursive: true }))
    if (path.endsWith(".lock")) await rm(join(mirror, path), { force: true });
  return new TransientError(message);
}

/** A fetch that fails or is killed leaves what it had received, which may be what filled the disk. */
async function removePartialPacks(mirror: string): Promise<void> {
  const folder = join(mirror, "objects/pack");
  for (const name of await readdir(folder))
    if (name.startsWith("tmp_")) await rm(join(folder, name), { force: true });
}

async function removeIdleEntries(folder: string): Promise<void> {
  for (const name of await readdir(folder).catch(() => [])) {
    const used = await stat(join(folder, name)).catch(() => undefined);
    if (used && Date.now() - used.mtimeMs > EXTRAS_IDLE_DAYS * 86_400_000)
      await removeTree(join(folder, name));
  }
}
