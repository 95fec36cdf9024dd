import type { Redis } from "ioredis";
import type { Write, Written } from "../github/writes.ts";
import { Documents } from "./documents.ts";
import type { TakeLease } from "./lease.ts";

/** The record of our writes to GitHub, which makes each happen once. */
export class Writes {
  readonly #lease: TakeLease;
  readonly #writes: Documents<Written | "attempted">;

  constructor(redis: Redis, lease: TakeLease) {
    this.#lease = lease;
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

    const found = known === "attempted" ? await write.find() : undefined;
    if (!found) await this.markAttempted(marker);
    await lease.renew();
    const written = found ?? (await write.create());
    await this.#writes.set(marker, written);
    return { ...written, isNew: !found };
  }

  /** What was made under a marker, if that is known. */
  async made(marker: string): Promise<Written | undefined> {
    const known = await this.#writes.get(marker);
    return known === "attempted" ? undefined : known;
  }

  /** Notes that the write may or may not exist on GitHub. */
  async markAttempted(marker: string): Promise<void> {
    await this.#writes.set(marker, "attempted");
  }
}
