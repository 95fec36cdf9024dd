import type { Redis } from "ioredis";

/** Longer than the seven days in which GitHub can redeliver, so that a redelivery finds its run. */
export const RETENTION_DAYS = 30;
export const DAY_SECONDS = 24 * 60 * 60;
export const RETENTION_SECONDS = RETENTION_DAYS * DAY_SECONDS;

export type RedisCommand = (string | number)[];

export const installationKey = (id: number, what: string) => `familiard:installation:${id}:${what}`;

const SET_IF_UNCHANGED = `
  if (redis.call("GET", KEYS[1]) or "") ~= ARGV[1] then return 0 end
  redis.call("SET", KEYS[1], ARGV[2], "EX", ARGV[3])
  for _, command in ipairs(cjson.decode(ARGV[4])) do redis.call(unpack(command)) end
  return 1`;

type Options<T> = {
  seconds?: number;
  /** Further commands, which are run in one atomic step with each `update`. */
  effectsOf?(before: T | undefined, after: T, id: string): RedisCommand[];
};

/** JSON values of one kind, each of which expires some time after its last change. */
export class Documents<T> {
  readonly #redis: Redis;
  readonly #kind: string;
  readonly #seconds: number;
  readonly #effectsOf: Options<T>["effectsOf"];

  constructor(redis: Redis, kind: string, { seconds = RETENTION_SECONDS, effectsOf }: Options<T> = {}) {
    this.#redis = redis;
    this.#kind = kind;
    this.#seconds = seconds;
    this.#effectsOf = effectsOf;
  }

  async get(id: string): Promise<T | undefined> {
    const stored = await this.#redis.get(this.#key(id));
    return stored === null ? undefined : JSON.parse(stored);
  }

  /** Those that exist, in the order of `ids`. */
  async getAll(ids: string[]): Promise<T[]> {
    return (await this.getEach(ids)).filter((value) => value !== undefined);
  }

  /** One value for each id, which is `undefined` where there is none. */
  async getEach(ids: string[]): Promise<(T | undefined)[]> {
    const stored = ids.length > 0 ? await this.#redis.mget(ids.map((id) => this.#key(id))) : [];
    return stored.map((json) => (json === null ? undefined : JSON.parse(json)));
  }

  async set(id: string, value: T): Promise<void> {
    await this.#redis.set(this.#key(id), JSON.stringify(value), "EX", this.#seconds);
  }

  async remove(id: string, effects: RedisCommand[] = []): Promise<void> {
    await transact(this.#redis, [["UNLINK", this.#key(id)], ...effects]);
  }

  /**
   * Changes a document atomically and returns its new value; `change` returns `undefined` to leave it alone.
   * When another process got there first, `change` is called again, so it must be pure.
   */
  async update<Next extends T>(id: string, change: (current: T | undefined) => Next | undefined) {
    const key = this.#key(id);
    for (;;) {
      const stored = await this.#redis.get(key);
      const current: T | undefined = stored === null ? undefined : JSON.parse(stored);
      const next = change(current);
      if (next === undefined) return undefined;
      const effects = (this.#effectsOf?.(current, next, id) ?? []).map((command) => command.map(String));
      const args = [stored ?? "", JSON.stringify(next), this.#seconds, JSON.stringify(effects)];
      if (await this.#redis.eval(SET_IF_UNCHANGED, 1, key, ...args)) return next;
    }
  }

  #key(id: string): string {
    return `familiard:${this.#kind}:${id}`;
  }
}

/** Runs commands in one atomic step. */
export function transact(redis: Redis, commands: RedisCommand[]) {
  return redis.multi(commands.map(([name, ...args]) => [String(name).toLowerCase(), ...args])).exec();
}
