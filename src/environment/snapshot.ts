// A snapshot is a checkout and a home folder, as they were just after `setup`. On disk:
//
//   snapshot.json   what is known about it. Its time of modification is that of its last use
//   tree/           workspace/ and home/, which no command ever sees
//   downloads/      with `auto`, what the default branch's jobs downloaded
//   results/        each test's result on commits of the mainline
//   spare-ID/       a copy of the tree, made ahead of time, which a run takes by renaming it
//
// A sandbox wrote the tree, so the host only ever counts, copies and removes it, with programs that follow no link.

import {
  chown,
  mkdir,
  readdir,
  readFile,
  realpath,
  rename,
  rmdir,
  stat,
  utimes,
  writeFile,
} from "node:fs/promises";
import { dirname, join } from "node:path";
import { z } from "zod";
import { removeTree } from "../host/folders.ts";
import { runProgram } from "../host/programs.ts";
import type { CommandResult } from "../run/outcome.ts";
import { parseJson } from "../text/json.ts";
import type { Baseline } from "./baseline.ts";
import type { CiJob } from "./ci-job.ts";
import { KeptResults } from "./kept-results.ts";
import type { ProvidedTool } from "./toolchains/activation.ts";

const FOLDERS = ["workspace", "home"] as const;

/**
 * Where, in a home folder, package managers keep what they have downloaded or compiled. What they have installed is not
 * among these: it would hide a dependency that the work has taken out of its manifest.
 */
const CACHES =
  `.cache .npm .yarn/berry/cache .bun/install/cache .local/share/pnpm/store .local/share/uv/python
  .cargo/registry .cargo/git .rustup .local/pkg/mod .local/pkg/sumdb go/pkg
  .m2/repository .m2/wrapper .gradle/caches .gradle/wrapper .nuget/packages`.split(/\s+/);
const INSTALLED_IN_CACHES = ".cache/pypoetry/virtualenvs";

/** Folders that are moved into a new snapshot. */
export type AddedFolders = { downloads?: string; results?: string };

export type WorkFolders = Record<(typeof FOLDERS)[number], string>;

/** What `auto` has found out besides. */
export type AutoRecord = {
  tools: ProvidedTool[];
  /** What made the harness's checkout ready, and the services that it gets. */
  jobs: CiJob[];
  services: CiJob["services"];
  /** As `HOST:PORT`, those in `downloads/`. */
  downloadHosts: string[];
  /** The step of the harness's setup that failed. */
  failure?: CommandResult;
  /** Missing from a snapshot that was made for a question. */
  baseline?: Baseline;
};

const setupRecord = z.object({
  commit: z.string(),
  /** The variables that `setup` exported. */
  exports: z.record(z.string(), z.string()),
  /** The paths that it made in the checkout, which are never a run's work. */
  made: z.array(z.string()),
  /** The hosts that it reached. */
  hosts: z.array(z.string()),
  /** Whether it changed tracked files. That was undone, so the snapshot is not all that `setup` makes. */
  hasUndoneEdits: z.boolean(),
  notes: z.array(z.string()),
  auto: z.custom<AutoRecord>().optional(),
});

const description = setupRecord.extend({
  repository: z.string(),
  createdAt: z.number(),
  sizeMb: z.number(),
  fileCount: z.number(),
  downloadsMb: z.number().default(0),
});

/** What a run of `setup` leaves besides files. */
export type SetupRecord = z.output<typeof setupRecord>;

export class Snapshot {
  readonly folder: string;
  readonly info: z.output<typeof description>;

  private constructor(folder: string, info: Snapshot["info"]) {
    this.folder = folder;
    this.info = info;
  }

  /** Returns `undefined` for one that is half written. */
  static async open(folder: string): Promise<Snapshot | undefined> {
    const text = await readFile(join(folder, "snapshot.json"), "utf8").catch(() => "");
    const { data } = description.safeParse(parseJson(text));
    return data && new Snapshot(folder, data);
  }

  /** Makes a snapshot in `folder`, by moving a sandbox's folders there or by copying them. */
  static async create(
    folder: string,
    from: WorkFolders & AddedFolders,
    how: "move" | "copy",
    record: SetupRecord & { repository: string },
  ) {
    const tree = join(folder, "tree");
    await mkdir(tree, { recursive: true, mode: 0o700 });
    if (how === "copy")
      await copy(
        FOLDERS.map((name) => from[name]),
        tree,
      );
    else for (const name of FOLDERS) await rename(from[name], join(tree, name));

    const downloads = join(folder, "downloads");
    if (from.downloads) await rename(from.downloads, downloads);
    if (from.results) await rename(from.results, join(folder, "results"));
    const [fileCount, sizeMb, downloadsMb] = await Promise.all([
      countFiles(tree),
      sizeOf(tree),
      from.downloads ? sizeOf(downloads) : 0,
    ]);
    const info = { ...record, createdAt: Date.now(), sizeMb, fileCount, downloadsMb };
    // Last, so that a snapshot without it is known to be unfinished.
    await writeFile(join(folder, "snapshot.json"), JSON.stringify(info));
    return new Snapshot(folder, info);
  }

  get results(): KeptResults {
    return new KeptResults(join(this.folder, "results"));
  }

  /** Fills a sandbox's empty folders. Throws if the snapshot is damaged. */
  async copyTo(target: WorkFolders): Promise<void> {
    for (const spare of await this.#spares()) {
      const claimed = join(this.folder, `taken-${crypto.randomUUID()}`);
      try {
        await rename(spare, claimed);
      } catch {
        // Another run was quicker.
        continue;
      }
      for (const name of FOLDERS) await rename(join(claimed, name), target[name]);
      return rmdir(claimed);
    }
    await this.#copyTree(join(target.workspace, ".."));
  }

  /** Gives an empty home folder the package managers' caches, and nothing else that `setup` made. */
  async copyCachesTo({ home }: WorkFolders): Promise<void> {
    const ownHome = join(this.folder, "tree", "home");
    const areReal = await Promise.all(CACHES.map((path) => existsWithoutLinks(ownHome, path)));
    const caches = CACHES.filter((_, index) => areReal[index]);
    for (const path of caches) {
      await makeFoldersIn(home, dirname(path));
      await copy([join(ownHome, path)], join(home, dirname(path)));
    }
    if (await existsWithoutLinks(home, dirname(INSTALLED_IN_CACHES)))
      await removeTree(join(home, INSTALLED_IN_CACHES));
  }

  /** Adds spare copies until there are `count`. `warmUp` is given each before a run can take it. */
  async addSpares(
    count: number,
    warmUp: (copy: WorkFolders) => Promise<void>,
    signal: AbortSignal,
  ): Promise<void> {
    while ((await this.#spares()).length < count) {
      const id = crypto.randomUUID();
      const partial = join(this.folder, `partial-${id}`);
      await mkdir(partial);
      try {
        await this.#copyTree(partial, signal);
        await warmUp({ workspace: join(partial, "workspace"), home: join(partial, "home") });
        await rename(partial, join(this.folder, `spare-${id}`));
      } finally {
        await removeTree(partial);
      }
    }
  }

  /** Copies that were made before a restart may have lost their files with the machine's power. */
  async removeCopies(): Promise<void> {
    for (const name of await readdir(this.folder))
      if (!["tree", "downloads", "results", "snapshot.json"].includes(name))
        await removeTree(join(this.folder, name));
  }

  async markUsed(): Promise<void> {
    await utimes(join(this.folder, "snapshot.json"), new Date(), new Date());
  }

  /** When it was last used, and the disk that it takes with its spares. */
  async usage(): Promise<{ usedAt: number; diskMb: number }> {
    const [stats, spares] = await Promise.all([
      stat(join(this.folder, "snapshot.json")).catch(() => undefined),
      this.#spares(),
    ]);
    return {
      usedAt: stats?.mtimeMs ?? 0,
      diskMb: this.info.sizeMb * (1 + spares.length) + this.info.downloadsMb,
    };
  }

  async #spares(): Promise<string[]> {
    const names = await readdir(this.folder).catch(() => []);
    return names.filter((name) => name.startsWith("spare-")).map((name) => join(this.folder, name));
  }

  async #copyTree(parent: string, signal?: AbortSignal): Promise<void> {
    const tree = join(this.folder, "tree");
    const folders = FOLDERS.map((name) => join(tree, name));
    const [fileCount] = await Promise.all([countFiles(tree), copy(folders, parent, signal)]);
    if (fileCount !== this.info.fileCount) throw new Error("some of its files are missing or empty");
  }
}

/** In one call, so that files which are linked between the folders stay linked in the copy, and only there. */
async function copy(folders: string[], parent: string, signal?: AbortSignal): Promise<void> {
  const { failed, stderr } = await runProgram("cp", ["-a", ...folders, parent], { signal });
  signal?.throwIfAborted();
  if (failed) throw new Error(stderr.split("\n")[0]);
}

async function sizeOf(folder: string): Promise<number> {
  const { stdout } = await runProgram("du", ["-sxk", folder]);
  return (Number.parseInt(stdout.toString(), 10) || 0) / 1024;
}

/** A crash of the machine leaves files missing or empty. */
async function countFiles(tree: string): Promise<number> {
  const { stdout } = await runProgram("/bin/sh", ["-c", 'find "$0" -type f -size +0 | wc -l', tree]);
  return Number(stdout.toString());
}

/** A link anywhere along `path` could lead the host to its own files. */
async function existsWithoutLinks(folder: string, path: string): Promise<boolean> {
  return (await realpath(join(folder, path)).catch(() => undefined)) === join(await realpath(folder), path);
}

/** They get the owner of `parent`, which is the sandbox's user. */
async function makeFoldersIn(parent: string, path: string): Promise<void> {
  const { uid, gid } = await stat(parent);
  await mkdir(join(parent, path), { recursive: true });
  for (let made = path; made !== "."; made = dirname(made)) await chown(join(parent, made), uid, gid);
}
