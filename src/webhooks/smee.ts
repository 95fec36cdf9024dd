import { releasedBy } from "../host/disposal.ts";
import type { Log } from "../host/log.ts";

/** Relays deliveries from a smee channel, for a machine that GitHub cannot reach. */
export async function startWebhookProxy(source: string, target: string, log: Log): Promise<AsyncDisposable> {
  const { SmeeClient } = await import("smee-client");
  const logger = {
    info: (message: unknown) => log.debug(String(message)),
    error: (err: unknown) => log.warn({ err }, "The webhook proxy failed"),
  };
  const client = new SmeeClient({ source, target, logger });
  try {
    await client.start();
  } catch {
    await client.stop();
    throw new Error(`Cannot connect to WEBHOOK_PROXY_URL at ${new URL(source).host}. Check the address.`);
  }
  return releasedBy({}, () => client.stop());
}
