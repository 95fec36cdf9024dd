import type { Redis } from "ioredis";
import type { Request } from "../run/request.ts";
import { installationKey, RETENTION_SECONDS } from "./documents.ts";

const WITH_POLICY_REPOSITORY = "familiard:installations-with-policy-repository";

/** What is kept about each installation as a whole. */
export class Installations {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  /** Whether the account's `.github` repository has been readable. This never expires. */
  async hadPolicyRepository(id: number): Promise<boolean> {
    return (await this.#redis.sismember(WITH_POLICY_REPOSITORY, id)) === 1;
  }

  async setHadPolicyRepository(id: number, had: boolean): Promise<void> {
    await (had ? this.#redis.sadd(WITH_POLICY_REPOSITORY, id) : this.#redis.srem(WITH_POLICY_REPOSITORY, id));
  }

  async addRun({ id, repository }: Request): Promise<void> {
    const key = runsKey(repository.installationId);
    // A run is kept from its last change, which can come well after its request.
    const kept = 2 * RETENTION_SECONDS;
    const now = Date.now();
    await this.#redis
      .multi()
      .zadd(key, now, id)
      .zremrangebyscore(key, 0, now - kept * 1000)
      .expire(key, kept)
      .exec();
  }

  runIds(id: number): Promise<string[]> {
    return this.#redis.zrangebyscore(runsKey(id), "-inf", "+inf");
  }

  async remove(id: number): Promise<void> {
    await this.#redis.multi().unlink(runsKey(id)).srem(WITH_POLICY_REPOSITORY, id).exec();
  }
}

const runsKey = (id: number) => installationKey(id, "runs");
