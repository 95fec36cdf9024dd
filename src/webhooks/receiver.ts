import { Probot } from "probot";
import { ZodError } from "zod";
import { messageOf } from "../host/errors.ts";
import type { Log } from "../host/log.ts";
import type { Trigger } from "../run/trigger.ts";
import { registerHandlers } from "./handlers.ts";

type SignedDelivery = { id: string; name: string; signature: string; payload: string };
/** The HTTP response to a delivery. 200 means that it is stored, or irrelevant. */
export type Receipt = { status: 200 } | { status: 400 | 401 | 413 | 503; error: string };
export type Receive = (delivery: SignedDelivery) => Promise<Receipt>;

class NotStored extends Error {}

/**
 * Verifies and stores deliveries. Probot's own middleware is not used, because it answers 202 after nine
 * seconds whether or not a handler has finished.
 */
export async function createReceiver({
  secret,
  accept,
  log,
}: {
  secret: string;
  accept: (trigger: Trigger) => Promise<void>;
  log: Log;
}): Promise<Receive> {
  // The handlers call no API, so Probot gets no credentials. It is silenced because it logs whole payloads on errors.
  const probot = new Probot({ secret, githubToken: "unused", log: log.child({}, { level: "silent" }) });
  await probot.ready();
  registerHandlers(probot, (trigger) =>
    accept(trigger).catch((error) => {
      throw new NotStored(messageOf(error));
    }),
  );

  return async (delivery) => {
    try {
      await probot.webhooks.verifyAndReceive(delivery);
      return { status: 200 };
    } catch (error) {
      const receipt = toErrorReceipt(error instanceof AggregateError ? error.errors[0] : error);
      log.warn({ delivery: delivery.id, event: delivery.name, status: receipt.status }, receipt.error);
      return receipt;
    }
  };
}

function toErrorReceipt(error: unknown): Exclude<Receipt, { status: 200 }> {
  if (error instanceof NotStored) {
    return {
      status: 503,
      error: `The delivery could not be stored in Redis (${error.message}). Redeliver it later.`,
    };
  }
  if (error instanceof ZodError) {
    const fields = error.issues.slice(0, 5).map(({ path }) => path.join("."));
    return { status: 400, error: `The payload is malformed. Missing or wrong: ${fields.join(", ")}.` };
  }
  if (messageOf(error).includes("signature does not match")) {
    return {
      status: 401,
      error: "The signature does not match. WEBHOOK_SECRET must be the App's webhook secret.",
    };
  }
  return { status: 400, error: "The payload is not a JSON object." };
}
