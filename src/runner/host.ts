// A host has a job's effects. The server's is in `server-host.ts`. The terminal and the tests use the one in memory.

import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Familiar } from "../config/config.ts";
import type { Toolchain } from "../config/schema.ts";
import type { Timings } from "../config/timings.ts";
import type { GitDependencies } from "../environment/git/dependencies.ts";
import type { SnapshotCache } from "../environment/snapshot-cache.ts";
import type { ToolchainCache } from "../environment/toolchains/cache.ts";
import type { OnToolCall } from "../gateway/mcp-proxy.ts";
import type { Harness } from "../harness/harness.ts";
import type { Candidate, Checkpoint } from "../run/checkpoint.ts";
import type { LogEvent, Usage } from "../run/outcome.ts";
import type { PlanReport } from "../run/plan-report.ts";
import { type Backend, foldersIn } from "../sandbox/backend.ts";

/** What the machine has for a job. */
export type Resources = {
  dirs: RunDirs;
  /** A bare copy of the repository. */
  source: string;
  /** The submodules, LFS objects and other repositories that were fetched for the job. */
  dependencies: GitDependencies;
  /** The operator's `tools`, which every job gets. */
  tools: Toolchain;
  skillsFolder: string;
  /** Without a cache, the job makes a snapshot for itself alone. */
  snapshots?: SnapshotCache;
  toolchains: ToolchainCache;
  timings: Timings;
  /** The tokens of registries and MCP servers, by the names that a job has for them. */
  tokens: Record<string, string>;
  findHarness(familiar: Familiar): Promise<Harness>;
  /** With `isUrgent`, people are shown the event at once. */
  emit(event: LogEvent & { isUrgent?: boolean }): void;
};

export type Host = Resources & {
  /** What an earlier start of the run has saved, and what it has spent. */
  saved?: Checkpoint;
  spent?: Usage;
  /** Puts a checkpoint where no later failure can take it. */
  save(checkpoint: Checkpoint): Promise<void>;
  /** Stores a git bundle, so that a checkpoint can name it. */
  storeBundle(path: string): Promise<Candidate>;
  /** Returns the path of a stored bundle on this machine. */
  fetchBundle(candidate: Candidate): Promise<string>;
  /** Stores a picture, and returns its key. */
  storePicture(name: string, bytes: Uint8Array): Promise<string>;
  /** Records a request's usage, if given, and returns the installation's cost so far this month. */
  recordUsage?(familiar: string, usage?: Usage): Promise<number>;
  /** Until disposal, passes on what people write to the run. That includes what they wrote to earlier turns and starts. */
  listen?(onMessage: (message: SteeringMessage) => void): Promise<AsyncDisposable>;
  onToolCall?: OnToolCall;
  /** Called with each download that a job's `pastReleases` keep from it. */
  onLaterRelease?(url: URL): void;
  /** Keeps the repository's plan and baseline for people to look at. */
  saveReport?(report: PlanReport): void;
};

/** `id` is that of the request. */
export type SteeringMessage = { id: string; actor: string; words: string };

/**
 * Keeps its checkpoint in `saved`. A bundle's key is its path, and its base is taken to be `start`. A picture's key is its path
 * too, in `pictures`, which is made when the first is stored.
 */
export function memoryHost(
  resources: Resources,
  start: string,
  pictures = join(resources.dirs.folder, "pictures"),
): Host {
  let stored = 0;
  const host: Host = {
    ...resources,
    async save(checkpoint) {
      host.saved = checkpoint;
    },
    storeBundle: async (path) => ({ bundle: path, base: start }),
    fetchBundle: async ({ bundle }) => bundle,
    async storePicture(name, bytes) {
      stored += 1;
      const path = join(pictures, `${stored}-${name.replace(/[^\w.]+/g, "-").slice(-100)}`);
      await mkdir(pictures, { recursive: true, mode: 0o700 });
      await writeFile(path, bytes);
      return path;
    },
  };
  return host;
}

export type RunDirs = ReturnType<typeof dirsIn>;

/** Lays out an empty `folder` for a job. The sandbox is in `root`, and `inside` has the paths as its commands see them. */
export function dirsIn(folder: string, backend: Backend) {
  const root = join(folder, "sandbox");
  return { backend, folder, root, inside: backend.inside(foldersIn(root, "")) };
}

export function newBundlePath({ folder }: RunDirs): string {
  return join(folder, `${crypto.randomUUID()}.bundle`);
}
