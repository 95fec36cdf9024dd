import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { poll } from "../host/timers.ts";
import { TransientError } from "../run/errors.ts";

/** How long a lease outlives its holder. That is also the time that GitHub gives a request, which may still be on its way. */
const LEASE_MS = 10_000;

const IF_OURS = 'if redis.call("GET", KEYS[1]) ~= ARGV[1] then return 0 end';
const RENEW = `${IF_OURS} return redis.call("PEXPIRE", KEYS[1], ${LEASE_MS})`;
const RELEASE = `${IF_OURS} return redis.call("DEL", KEYS[1])`;

/** What was to be done under a lease is another process's now. */
export class LeaseLost extends TransientError {}

/** Waits until no other process holds `name`, then holds it until disposal, or until this one stops renewing it. */
export async function takeLease(redis: Redis, name: string) {
  const key = `familiard:lease:${name}`;
  const holder = randomUUID();
  while (!(await redis.set(key, holder, "PX", LEASE_MS, "NX"))) await sleep(50);

  const renew = async () => {
    if (!(await redis.eval(RENEW, 1, key, holder))) throw new LeaseLost(`The lease on ${name} ran out.`);
  };
  const renewing = poll(LEASE_MS / 4, renew);
  return {
    renew,
    async [Symbol.asyncDispose]() {
      renewing[Symbol.dispose]();
      await redis.eval(RELEASE, 1, key, holder);
    },
  };
}
