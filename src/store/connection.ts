import { once } from "node:events";
import { Redis } from "ioredis";
import { messageOf } from "../host/errors.ts";
import type { Log } from "../host/log.ts";
import { withDeadline } from "../host/timers.ts";
import { isRedisReadOnly } from "../run/errors.ts";

/** So that a connection that a firewall has dropped is noticed, even one that only listens. */
const KEEP_ALIVE_MS = 30_000;

const CLUSTER_ERROR = /^(CROSSSLOT|MOVED|CLUSTERDOWN)\b|in cluster mode/;

/** Connects to a Redis that familiard can use, or says why it cannot. `name` is for those messages. */
export async function connect(address: string, { name, log }: { name: string; log: Log }): Promise<Redis> {
  const redis = new Redis(address, {
    // Commands wait out an outage, so that a finished run is never dropped for want of a connection.
    maxRetriesPerRequest: null,
    keepAlive: KEEP_ALIVE_MS,
    // After a failover the name leads to the new primary, while this connection still has the old one. The command fails, since it
    // may be a part of a transaction.
    reconnectOnError: isRedisReadOnly,
  });
  redis.on("error", () => {});
  try {
    await withDeadline(30_000, once(redis, "ready"));
    // These keys are in different slots, so this also finds a cluster behind a proxy that does not call itself one.
    await redis.del("familiard:probe-a", "familiard:probe-b");
  } catch (error) {
    redis.disconnect();
    throw new Error(`Cannot use Redis at ${name}: ${explain(error)}`);
  }
  reportOutages(redis, log);
  return redis;
}

function explain(error: unknown): string {
  if (CLUSTER_ERROR.test(messageOf(error)))
    return "it is in cluster mode, and familiard changes several keys in one step. Use one with cluster mode off. It may have replicas.";
  if (isRedisReadOnly(error)) return "it is a read-only replica. Give REDIS_URL the primary's address.";
  return `${messageOf(error)}. Start it, or correct REDIS_URL.`;
}

function reportOutages(redis: Redis, log: Log): void {
  redis.once("reconnecting", () => {
    log.error("Lost Redis. Deliveries are refused until it is back");
    redis.once("ready", () => {
      log.info("Redis is back");
      reportOutages(redis, log);
    });
  });
}
