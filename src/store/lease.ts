import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { poll } from "../host/timers.ts";
import { TransientError } from "../run/errors.ts";

const IF_OURS = 'if redis.call("GET", KEYS[1]) ~= ARGV[1] then return 0 end';
const RENEW = `${IF_OURS} return redis.call("PEXPIRE", KEYS[1], ARGV[2])`;
const RELEASE = `${IF_OURS} return redis.call("DEL", KEYS[1])`;

export type TakeLease = (name: string) => ReturnType<typeof takeLease>;

/** A lock across processes. Waits for `name`, then holds it until disposal, or until `ms` after this process dies. */
export async function takeLease(redis: Redis, name: string, ms: number) {
  const key = `familiard:lease:${name}`;
  const holder = randomUUID();
  while (!(await redis.set(key, holder, "PX", ms, "NX"))) await sleep(50);

  const renew = async () => {
    if (!(await redis.eval(RENEW, 1, key, holder, ms)))
      throw new TransientError(`The lease on ${name} ran out.`);
  };
  const renewing = poll(ms / 4, renew);
  return {
    renew,
    async [Symbol.asyncDispose]() {
      renewing[Symbol.dispose]();
      await redis.eval(RELEASE, 1, key, holder);
    },
  };
}
