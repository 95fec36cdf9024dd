import { createHash } from "node:crypto";
import type { Queue } from "bullmq";
import type { Redis } from "ioredis";
import type { Schedule } from "../config/schedules.ts";
import type { Repo } from "../run/thread.ts";
import { Documents } from "./documents.ts";

/** The job of one firing. */
export type Firing = { installationId: number; repo: Repo; schedule: Schedule };

/** `stamp` is a hash of what the repository's policy was read from, so that it is read again only after a change. */
type Synced = { names: string[]; stamp?: string };

const keyOf = ({ installationId, id }: Repo) => `${installationId}-${id}`;
const schedulerIdOf = (repo: Repo, name: string) => `${keyOf(repo)}-${name}`;

/** One of BullMQ's job schedulers for each schedule. It makes one job for a firing, and only one for all that were missed. */
export class Schedules {
  readonly #queue: Pick<Queue<Firing>, "getJobScheduler" | "upsertJobScheduler" | "removeJobScheduler">;
  readonly #synced: Documents<Synced>;

  constructor(redis: Redis, queue: Queue<Firing>) {
    this.#queue = queue;
    this.#synced = new Documents(redis, "schedules");
  }

  /** Those of `repos` whose schedules were not read under the stamp that `stampOf` gives now. */
  async outdated<T extends Repo>(repos: T[], stampOf: (repo: T) => unknown): Promise<T[]> {
    const synced = await Promise.all(repos.map((repo) => this.#synced.get(keyOf(repo))));
    return repos.filter((repo, index) => synced[index]?.stamp !== digestOf(stampOf(repo)));
  }

  /** Makes these a repository's only schedules. Without `schedules`, it keeps those that it has. Safe to repeat. */
  async set(repo: Repo, schedules: Schedule[] | undefined, stamp?: unknown): Promise<void> {
    const before = (await this.#synced.get(keyOf(repo)))?.names ?? [];
    const names = schedules?.map(({ name }) => name) ?? before;
    for (const name of before.filter((each) => !names.includes(each))) await this.remove(repo, name);
    // The names are stored first, so that a crash cannot leave a scheduler that nothing would remove.
    if (names.length > 0) await this.#synced.set(keyOf(repo), { names });
    for (const schedule of schedules ?? []) await this.#add(repo, schedule);
    await this.#synced.set(keyOf(repo), { names, stamp: stamp === undefined ? undefined : digestOf(stamp) });
  }

  async remove(repo: Repo, name: string): Promise<void> {
    await this.#queue.removeJobScheduler(schedulerIdOf(repo, name));
  }

  async #add(repo: Repo, schedule: Schedule): Promise<void> {
    const id = schedulerIdOf(repo, schedule.name);
    const present = await this.#queue.getJobScheduler(id);
    // Adding it again would drop a firing that is overdue.
    if (JSON.stringify(present?.template?.data?.schedule) === JSON.stringify(schedule)) return;
    const data = { installationId: repo.installationId, repo, schedule };
    await this.#queue.upsertJobScheduler(
      id,
      { pattern: schedule.cron, tz: schedule.timezone },
      { name: "firing", data },
    );
  }
}

function digestOf(stamp: unknown): string {
  return createHash("sha256").update(JSON.stringify(stamp)).digest("hex").slice(0, 16);
}
