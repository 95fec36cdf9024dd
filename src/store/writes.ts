import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import type { Write, Written } from "../github/writes.ts";
import { Documents } from "./documents.ts";
import type { TakeLease } from "./lease.ts";

/** A number is the time of an attempt whose fate is unknown. */
type Recorded = Written | number;

/** The record of our writes to GitHub, which makes each happen once. */
export class Writes {
  readonly #lease: TakeLease;
  readonly #lagMs: number;
  readonly #writes: Documents<Recorded>;

  constructor(redis: Redis, lease: TakeLease, lagMs: number) {
    this.#lease = lease;
    this.#lagMs = lagMs;
    this.#writes = new Documents(redis, "write");
  }

  /** GitHub can store a write and still answer with an error, so an earlier attempt is looked for first. */
  async once(marker: string, write: Write): Promise<Written & { isNew: boolean }> {
    // This needs no write to Redis, and so works while that is full.
    const made = await this.made(marker);
    if (made) return { ...made, isNew: false };

    await using lease = await this.#lease(marker);
    const known = await this.#writes.get(marker);
    if (typeof known === "object") return { ...known, isNew: false };

    const found = known === undefined ? undefined : await this.#find(write, known);
    if (!found) await this.markAttempted(marker);
    await lease.renew();
    const written =
      found ??
      (await write.create().catch(async (error) => {
        // It may have been stored at any time up to now.
        await this.markAttempted(marker).catch(() => {});
        throw error;
      }));
    await this.#writes.set(marker, written);
    return { ...written, isNew: !found };
  }

  /** What was made under a marker, if that is known. */
  async made(marker: string): Promise<Written | undefined> {
    const known = await this.#writes.get(marker);
    return typeof known === "object" ? known : undefined;
  }

  /** Notes that the write may or may not exist on GitHub. */
  async markAttempted(marker: string): Promise<void> {
    await this.#writes.set(marker, Date.now());
  }

  /** GitHub's lists lag behind its writes, so a recent attempt counts as lost only once they have had time to show it. */
  async #find(write: Write, attemptedAt: number): Promise<Written | undefined> {
    const shownAt = Math.min(attemptedAt, Date.now()) + this.#lagMs;
    const isConclusive = Date.now() >= shownAt;
    const found = await write.find();
    if (found || isConclusive) return found;
    await sleep(Math.max(shownAt - Date.now(), 0));
    return write.find();
  }
}
