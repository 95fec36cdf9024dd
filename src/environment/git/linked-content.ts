// Fetches what a commit links to, outside the sandbox: its submodules, theirs in turn, and the LFS objects of them all.

import { createHash } from "node:crypto";
import { createWriteStream } from "node:fs";
import { chmod, mkdir, rename, utimes } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { git } from "../../git/git.ts";
import type { Download } from "../../git/lfs-client.ts";
import type { LfsFile, LfsObject } from "../../git/lfs-pointers.ts";
import { type Submodule, survey } from "../../git/survey.ts";
import { forEachLimited } from "../../host/concurrency.ts";
import { hasCode, messageOf } from "../../host/errors.ts";
import { removeTree } from "../../host/folders.ts";
import { sizeOfTree } from "../../host/link-tree.ts";
import { PermanentError } from "../../run/errors.ts";
import { watchDisk } from "../../sandbox/disk.ts";
import { cut, inlineCode } from "../../text/markdown.ts";
import type { Source, Sources } from "./sources.ts";

export type LinkedContent = {
  /** Whether its `.gitattributes` force a conversion of some files, as `text` and `ident` do. */
  converts: boolean;
  /** Whether it, or one of its submodules, uses LFS. */
  hasLfs: boolean;
  /** The commit's own submodules, fetched or not. */
  declared: Submodule[];
  /** The bare repository that has each submodule's commit, by that commit. */
  submodules: Map<string, string>;
  /** The file that has each LFS object, by its id. */
  lfsObjects: Map<string, string>;
  missing: Missing[];
};

export type Missing = { kind: "submodule" | "lfs"; path: string; reason: string };

/** For one commit, with all that is nested in it. */
export const EXTRAS_LIMITS = { depth: 5, submodules: 200, lfsObjects: 20_000, megabytes: 2048, minutes: 10 };

const MB = 1024 * 1024;
const AT_ONCE = 4;

type Options = {
  sources: Sources;
  folder: string;
  mayCache: boolean;
  signal: AbortSignal;
  limits?: typeof EXTRAS_LIMITS;
};

/** A repository within the checkout. `prefix` is its path there, with a final slash. */
type Repository = { source: Source; cwd: string; commit: string; prefix: string; depth: number };

/** What cannot be fetched is listed as `missing`, and is no error. `folder` is the run's own, for what is not cached. */
export async function fetchLinkedContent(
  cwd: string,
  commit: string,
  options: Options,
): Promise<LinkedContent> {
  const fetcher = new Fetcher(options);
  await fetcher.visit({ source: options.sources.own, cwd, commit, prefix: "", depth: 0 });
  options.signal.throwIfAborted();
  return fetcher.linked;
}

class Fetcher {
  readonly linked: LinkedContent = {
    converts: false,
    hasLfs: false,
    declared: [],
    submodules: new Map(),
    lfsObjects: new Map(),
    missing: [],
  };
  readonly #options: Options;
  readonly #limits: typeof EXTRAS_LIMITS;
  readonly #timeout: AbortSignal;
  readonly #signal: AbortSignal;
  readonly #used = { submodules: 0, lfsObjects: 0, bytes: 0 };

  constructor(options: Options) {
    this.#options = options;
    this.#limits = options.limits ?? EXTRAS_LIMITS;
    this.#timeout = AbortSignal.timeout(this.#limits.minutes * 60_000);
    this.#signal = AbortSignal.any([options.signal, this.#timeout]);
  }

  async visit(repository: Repository): Promise<void> {
    const { submodules, lfsFiles, converts, hasLfs } = await survey(
      repository.cwd,
      repository.commit,
      this.#options.folder,
      this.#signal,
    );
    if (repository.depth === 0) Object.assign(this.linked, { converts, declared: submodules });
    this.linked.hasLfs ||= hasLfs;
    // Only the top level fetches several at once, so that nesting does not multiply the processes.
    await forEachLimited(submodules, repository.depth === 0 ? AT_ONCE : 1, (submodule) =>
      this.#addSubmodule(submodule, repository).catch((error) =>
        this.#miss("submodule", repository.prefix + submodule.path, error),
      ),
    );
    await this.#addLfsObjects(lfsFiles, repository);
  }

  async #addSubmodule(submodule: Submodule, parent: Repository): Promise<void> {
    const { commit, path } = submodule;
    const { depth, submodules } = this.#limits;
    this.#signal.throwIfAborted();
    if (parent.depth >= depth) throw new PermanentError(`submodules are fetched to a depth of ${depth}`);
    this.#used.submodules += 1;
    if (this.#used.submodules > submodules) throw new PermanentError(`at most ${submodules} are fetched`);
    const source = await parent.source.locate(submodule);
    if ("refusal" in source) throw new PermanentError(source.refusal);

    const name = entryName(source, commit);
    const cwd =
      (await this.#cached(name)) ?? (await this.#store(name, (to) => this.#clone(source, commit, to)));
    this.#charge(await sizeOfTree(cwd));
    await this.visit({ source, cwd, commit, prefix: `${parent.prefix}${path}/`, depth: parent.depth + 1 });
    this.linked.submodules.set(commit, cwd);
  }

  async #clone(source: Source, commit: string, cwd: string): Promise<void> {
    this.#charge(0);
    await git(["init", "--quiet", "--bare", "--template=", "--shared=0644", cwd], {
      cwd: this.#options.folder,
    });
    using disk = watchDisk(cwd, this.#limits.megabytes - this.#used.bytes / MB);
    await source.fetchCommit(cwd, commit, AbortSignal.any([this.#signal, disk.signal])).catch((error) => {
      throw disk.signal.aborted ? this.#tooLarge() : error;
    });
  }

  async #addLfsObjects(files: LfsFile[], { source, prefix }: Repository): Promise<void> {
    const { lfsObjects } = this.linked;
    const objects = new Map(files.flatMap(({ object }) => (object ? [[object.oid, object]] : [])));
    const errors = new Map<string, unknown>();
    const wanted: LfsObject[] = [];
    await forEachLimited([...objects.values()], AT_ONCE, async (object) => {
      try {
        this.#admit(object);
        const cached = await this.#cached(entryName(source, `${object.oid} ${object.size}`));
        if (cached) lfsObjects.set(object.oid, cached);
        else wanted.push(object);
      } catch (error) {
        errors.set(object.oid, error);
      }
    });

    const save = ([object, download]: [LfsObject, Download]) =>
      this.#store(entryName(source, `${object.oid} ${object.size}`), (to) =>
        saveObject(object, download, to),
      ).then(
        (path) => lfsObjects.set(object.oid, path),
        (error) => errors.set(object.oid, error),
      );
    let batchError: unknown;
    try {
      if (wanted.length > 0)
        for await (const batch of source.downloads(wanted, this.#signal))
          await forEachLimited(batch, AT_ONCE, save);
    } catch (error) {
      batchError = error;
    }
    for (const { path, object } of files)
      if (object && !lfsObjects.has(object.oid))
        this.#miss("lfs", prefix + path, errors.get(object.oid) ?? batchError);
  }

  #admit({ size }: LfsObject): void {
    const { lfsObjects } = this.#limits;
    this.#used.lfsObjects += 1;
    if (this.#used.lfsObjects > lfsObjects) throw new PermanentError(`at most ${lfsObjects} are fetched`);
    this.#charge(size);
  }

  #charge(bytes: number): void {
    if (this.#used.bytes + bytes >= this.#limits.megabytes * MB) throw this.#tooLarge();
    this.#used.bytes += bytes;
  }

  #tooLarge(): Error {
    return new PermanentError(`submodules and LFS files may take ${this.#limits.megabytes} MB in all`);
  }

  /** Finds an entry that this run or an earlier one stored, and marks it as used. */
  async #cached(name: string): Promise<string | undefined> {
    const { sources, folder } = this.#options;
    for (const parent of [...(sources.cache ? [sources.cache] : []), folder]) {
      const path = join(parent, name);
      const now = new Date();
      if (
        await utimes(path, now, now).then(
          () => true,
          () => false,
        )
      )
        return path;
    }
    return undefined;
  }

  /** An entry gets its name once it is whole, and never changes after that. So runs need no lock to share it. */
  async #store(name: string, make: (path: string) => Promise<void>): Promise<string> {
    const { sources, folder, mayCache } = this.#options;
    const parent = mayCache ? (sources.cache ?? folder) : folder;
    const [partial, path] = [join(parent, `partial-${crypto.randomUUID()}`), join(parent, name)];
    await mkdir(parent, { recursive: true, mode: 0o700 });
    try {
      await make(partial);
      await rename(partial, path);
    } catch (error) {
      await removeTree(partial);
      // Another run has stored it first.
      if (!hasCode(error, "ENOTEMPTY") && !hasCode(error, "EEXIST")) throw error;
    }
    return path;
  }

  /** A permanent error's message is a phrase of ours. Any other may quote a server, and is shown as code. */
  #miss(kind: Missing["kind"], path: string, error: unknown): void {
    const lastLine = messageOf(error).trim().split("\n").at(-1) ?? "";
    const failure = this.#timeout.aborted
      ? `fetching may take ${this.#limits.minutes} minutes in all`
      : inlineCode(cut(lastLine, 200));
    this.linked.missing.push({
      kind,
      path,
      reason: error instanceof PermanentError ? error.message : failure,
    });
  }
}

function entryName(source: Source, id: string): string {
  return createHash("sha256").update(`${source.id}\n${id}`).digest("hex");
}

async function saveObject({ oid, size }: LfsObject, download: Download, path: string): Promise<void> {
  if ("problem" in download) throw new PermanentError(download.problem);
  const mismatch = new PermanentError("the object does not match its pointer");
  const hash = createHash("sha256");
  let received = 0;
  async function* checked(chunks: AsyncIterable<Uint8Array>) {
    for await (const chunk of chunks) {
      received += chunk.length;
      if (received > size) throw mismatch;
      hash.update(chunk);
      yield chunk;
    }
  }
  await pipeline(checked(await download.open()), createWriteStream(path));
  if (received !== size || hash.digest("hex") !== oid) throw mismatch;
  // The sandbox may be another user.
  await chmod(path, 0o444);
}
