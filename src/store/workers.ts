import type { Redis } from "ioredis";

const KEY = "familiard:workers";

export const HEARTBEAT_MS = 20_000;

export type Heartbeat = { host: string; freeBytes: number };

/** The workers that are alive. One that was killed is dropped once it has missed three heartbeats. */
export class Workers {
  readonly #redis: Redis;

  constructor(redis: Redis) {
    this.#redis = redis;
  }

  async beat(id: string, heartbeat: Heartbeat): Promise<void> {
    await this.#redis.hset(KEY, id, JSON.stringify({ ...heartbeat, at: Date.now() }));
  }

  async leave(id: string): Promise<void> {
    await this.#redis.hdel(KEY, id);
  }

  async alive(): Promise<Heartbeat[]> {
    const alive: Heartbeat[] = [];
    for (const [id, json] of Object.entries(await this.#redis.hgetall(KEY))) {
      const { at, ...heartbeat } = JSON.parse(json);
      if (Date.now() - at < 3 * HEARTBEAT_MS) alive.push(heartbeat);
      else await this.leave(id);
    }
    return alive;
  }
}
