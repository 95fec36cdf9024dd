import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { releasedBy } from "../host/resources.ts";

const RELEASE_IF_OURS = 'if redis.call("GET", KEYS[1]) == ARGV[1] then redis.call("DEL", KEYS[1]) end';

/** Waits until no other process holds `name`, then holds it until disposal, or for at most `ms`. */
export async function takeLease(redis: Redis, name: string, ms: number): Promise<AsyncDisposable> {
  const key = `familiard:lease:${name}`;
  const holder = randomUUID();
  while (!(await redis.set(key, holder, "PX", ms, "NX"))) await sleep(50);
  return releasedBy({}, () => redis.eval(RELEASE_IF_OURS, 1, key, holder));
}
