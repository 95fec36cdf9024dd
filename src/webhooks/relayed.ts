// Behind a relay such as smee, GitHub counts a delivery as made once the relay has it, also while this machine sleeps.
// A relay also writes the JSON anew, which can break its signature. So what has not arrived is read from GitHub's own record.

import { createHmac } from "node:crypto";
import { z } from "zod";
import type { WebDeps } from "../deps.ts";
import { unlessGone } from "../github/errors.ts";
import { TransientError } from "../run/errors.ts";
import type { Receive } from "./receiver.ts";
import { attemptsSince, startOfSweep } from "./redelivery.ts";

const recorded = z.object({ request: z.object({ payload: z.looseObject({}) }) });

const arrivalKey = (guid: string) => `arrived:${guid}`;

/** Notes each delivery that arrives, so that the others can be told from them. */
export function notingArrivals(receive: Receive, { store, log }: Pick<WebDeps, "store" | "log">): Receive {
  return async (delivery) => {
    const receipt = await receive(delivery);
    if (receipt.status === 401)
      log.warn(
        { delivery: delivery.id },
        "The relay may have broken the signature, as smee does to a text with colour codes. The delivery will be read from GitHub",
      );
    else if (receipt.status !== 503) await store.redeliveries.set(arrivalKey(delivery.id), 1).catch(() => {});
    return receipt;
  };
}

/** `receive` must note arrivals. */
export async function fetchUnrelayed(receive: Receive, { github, store, env, log }: WebDeps): Promise<void> {
  await using _lease = await store.lease("redelivery");
  const { redeliveries } = store;
  const now = Date.now();
  // Nothing says which of the deliveries before the first sweep have arrived.
  const firstSweep = (await redeliveries.get("relayed")) ?? now;
  await redeliveries.set("relayed", firstSweep);
  const since = Math.max(
    startOfSweep((await redeliveries.get("swept")) ?? 0),
    firstSweep - (firstSweep % 1000),
  );

  for (const { id, guid, event } of (await attemptsSince(github, since)).reverse()) {
    if (await redeliveries.get(arrivalKey(guid))) continue;
    // The id goes into the path as text, because it can exceed a JavaScript number.
    const response = await unlessGone(github.asApp.request(`GET /app/hook/deliveries/${id}`));
    const { data } = recorded.safeParse(response?.data);
    if (!data) continue;
    // It came from GitHub's API, which vouches for it as a signature would.
    const payload = JSON.stringify(data.request.payload, (_, value) =>
      typeof value === "bigint" ? Number(value) : value,
    );
    const signature = `sha256=${createHmac("sha256", env.WEBHOOK_SECRET).update(payload).digest("hex")}`;
    const receipt = await receive({ id: guid, name: event, signature, payload });
    if (receipt.status === 503) throw new TransientError(receipt.error);
    log.info({ delivery: guid, event }, "Read a delivery that the relay did not pass on");
  }
  await redeliveries.set("swept", now);
}
