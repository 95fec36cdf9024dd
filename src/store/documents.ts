import type { Redis } from "ioredis";

/** Longer than the seven days in which GitHub can redeliver, so that a redelivery finds its run. */
export const RETENTION_DAYS = 30;
export const RETENTION_SECONDS = RETENTION_DAYS * 24 * 60 * 60;

const SET_IF_UNCHANGED = `
  if (redis.call("GET", KEYS[1]) or "") ~= ARGV[1] then return 0 end
  redis.call("SET", KEYS[1], ARGV[2], "EX", ARGV[3])
  return 1`;

/** JSON values of one kind, each of which expires some time after its last change. */
export class Documents<T> {
  readonly #redis: Redis;
  readonly #kind: string;

  constructor(redis: Redis, kind: string) {
    this.#redis = redis;
    this.#kind = kind;
  }

  async get(id: string): Promise<T | undefined> {
    const stored = await this.#redis.get(this.#key(id));
    return stored === null ? undefined : JSON.parse(stored);
  }

  async set(id: string, value: T): Promise<void> {
    await this.#redis.set(this.#key(id), JSON.stringify(value), "EX", RETENTION_SECONDS);
  }

  async remove(id: string): Promise<void> {
    await this.#redis.unlink(this.#key(id));
  }

  /**
   * Changes a document atomically and returns its new value; `change` returns `undefined` to leave it alone.
   * When another process got there first, `change` is called again, so it must be pure.
   */
  async update<Next extends T>(id: string, change: (current: T | undefined) => Next | undefined) {
    const key = this.#key(id);
    for (;;) {
      const stored = await this.#redis.get(key);
      const next = change(stored === null ? undefined : JSON.parse(stored));
      if (next === undefined) return undefined;
      const args = [stored ?? "", JSON.stringify(next), RETENTION_SECONDS];
      if (await this.#redis.eval(SET_IF_UNCHANGED, 1, key, ...args)) return next;
    }
  }

  #key(id: string): string {
    return `familiard:${this.#kind}:${id}`;
  }
}
