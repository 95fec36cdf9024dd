import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Redis } from "ioredis";
import { messageOf } from "../host/errors.ts";
import type { RedisCommand } from "./documents.ts";

export const CHANNEL = "familiard:changes";

/** Any memory has changed. */
export const MEMORY_TOPIC = "memory";

/** A cancellation or a message for its active run was stored in an inbox, or one of its runs was taken over or removed. */
export const inboxTopic = (key: string) => `inbox:${key}`;

const RECHECK_MS = 1000;
const RECONNECTED = Symbol("reconnected");

/** The command that tells every worker of a change. It is sent in one step with that change. */
export function notifyCommand(topic: string): RedisCommand {
  return ["PUBLISH", CHANNEL, topic];
}

/** Throws if Redis's ACL denies us the channel. Changes to runs could then be stored only in part. */
export async function checkChannel(redis: Redis): Promise<void> {
  await redis.publish(CHANNEL, "").catch(explainRefusal);
}

function explainRefusal(error: unknown): never {
  throw new Error(`Redis refuses the channel ${CHANNEL}: ${messageOf(error)}. Allow its user &familiard:*.`);
}

/** Tells a worker when something that it depends on may have changed, so that it need not poll. */
export class Notifications implements Disposable {
  readonly #subscriber: Redis;
  readonly #topics = new EventEmitter().setMaxListeners(0);

  constructor(redis: Redis) {
    this.#subscriber = redis.duplicate({ lazyConnect: true, autoResubscribe: false });
    this.#subscriber.on("error", () => {});
    this.#subscriber.on("message", (_channel, topic) => this.#topics.emit(`topic ${topic}`));
  }

  async subscribe(): Promise<void> {
    await this.#subscriber.subscribe(CHANNEL).catch(explainRefusal);
    // Redis does not keep messages for a subscriber that is away.
    this.#subscriber.on("ready", async () => {
      await this.#subscriber.subscribe(CHANNEL).catch(() => {});
      this.#topics.emit(RECONNECTED);
    });
  }

  /** Calls `check` now, and after each notification on `topic`, until disposal. A check that fails is repeated. */
  async watch(topic: string, check: () => Promise<void>): Promise<Disposable> {
    let isWatching = true;
    const checkUntilDone = async (): Promise<void> => {
      if (isWatching) await check().catch(() => sleep(RECHECK_MS).then(checkUntilDone));
    };
    const events = [`topic ${topic}`, RECONNECTED];
    for (const event of events) this.#topics.on(event, checkUntilDone);
    await checkUntilDone();
    return {
      [Symbol.dispose]: () => {
        isWatching = false;
        for (const event of events) this.#topics.off(event, checkUntilDone);
      },
    };
  }

  [Symbol.dispose](): void {
    this.#subscriber.disconnect();
  }
}
