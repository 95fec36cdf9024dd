// Gives a past change the jobs that check it, attempt it and grade that. Their sandboxes see only a copy of the past.

import { join } from "node:path";
import type { Familiar } from "../config/config.ts";
import { packagesAsOf } from "../environment/baseline.ts";
import { SnapshotCache } from "../environment/snapshot-cache.ts";
import type { PastReleases } from "../gateway/later-releases.ts";
import { git } from "../git/git.ts";
import { Quarantine } from "../git/quarantine.ts";
import { AsyncDisposableStack, transferResources } from "../host/disposal.ts";
import { removeTree, scratchFolder } from "../host/folders.ts";
import type { Host } from "../runner/host.ts";
import type { Job } from "../runner/job.ts";
import { copyPast, findPastReleases, withoutFuture } from "./past.ts";
import type { Expectation, PastChange } from "./task.ts";

/** `source` has the repository up to `base`, and `folder` is the job's own. With `familiar`, the job has `text` as its task. */
export type JobRequest = { source: string; base: string; folder: string; text: string; familiar?: Familiar };

type Options = {
  /** A bare copy of the whole repository, which no sandbox sees. */
  source: string;
  name: string;
  branch: string;
  folder: string;
  snapshotsMb: number;
  signal: AbortSignal;
  makeJob(request: JobRequest): Promise<{ job: Job; host: Host }>;
};

type Past = { source: string; releases: PastReleases; date: Date };

export type Replay = Awaited<ReturnType<Replays["open"]>>;

export class Replays {
  readonly source: string;
  readonly signal: AbortSignal;
  readonly #options: Options;
  readonly #snapshots: SnapshotCache;
  readonly #pasts = new Map<string, Promise<Past>>();

  constructor(options: Options) {
    this.#options = options;
    this.source = options.source;
    this.signal = options.signal;
    this.#snapshots = new SnapshotCache({
      folder: join(options.folder, "snapshots"),
      limitMb: options.snapshotsMb,
    });
  }

  /** A job on the change's base. Without `familiar`, it only runs tests. */
  async open({ id, base, text, isDated }: PastChange & Pick<Expectation, "isDated">, familiar?: Familiar) {
    const past = this.#pasts.get(id) ?? this.#copy(base);
    this.#pasts.set(id, past);
    const { source, releases, date } = await past;

    await using resources = new AsyncDisposableStack();
    resources.defer(() => this.#snapshots.tidy());
    const { path: folder } = resources.use(await scratchFolder(this.#options.folder));
    const { job, host } = await this.#options.makeJob({ source, base, folder, text, familiar });
    return transferResources(resources, {
      job: withoutFuture(job, releases, isDated ? packagesAsOf(date) : {}),
      host: { ...host, snapshots: this.#snapshots, storePicture: async (name: string) => name },
      /** Unpacks some work, or else stands at the base, in a repository that can also read the real change. */
      unpack: async (bundle?: string) => {
        const place = { mirror: this.source, folder: (await scratchFolder(folder)).path };
        return bundle ? Quarantine.receive({ bundle, ...place }) : Quarantine.at({ head: base, ...place });
      },
    });
  }

  /** Frees the disk of a change that needs no more jobs. */
  async release({ id }: PastChange): Promise<void> {
    const past = await this.#pasts.get(id)?.catch(() => undefined);
    this.#pasts.delete(id);
    if (past) await removeTree(past.source);
  }

  async #copy(base: string): Promise<Past> {
    const { source: whole, name, branch, folder } = this.#options;
    const source = join(folder, `past-${crypto.randomUUID()}.git`);
    await copyPast(whole, source, { base, branch });
    const date = new Date(await git(["log", "-1", "--format=%cI", base], { cwd: whole }));
    return { source, date, releases: await findPastReleases(whole, { base, date }, name) };
  }
}
