import type { IncomingMessage, ServerResponse } from "node:http";
import readBody from "raw-body";
import type { Receipt, Receive } from "./receiver.ts";

export const WEBHOOK_PATH = "/api/github/webhooks";

/** GitHub's own limit on a payload. */
const MAX_DELIVERY_MB = 25;

export function isDelivery({ method, url = "" }: IncomingMessage): boolean {
  return method === "POST" && url.split("?")[0] === WEBHOOK_PATH;
}

/**
 * Handles a delivery without Hono, because converting it to a web `Request` would cost as much as all the other work.
 */
export async function handleDelivery(
  request: IncomingMessage,
  response: ServerResponse,
  receive: Receive,
): Promise<void> {
  const receipt = await readAndReceive(request, receive);
  if (receipt.status === 200) return void response.end("ok\n");

  // Drain the body: a sender that is still writing would not read the response.
  request.resume();
  response
    .writeHead(receipt.status, { "content-type": "application/json" })
    .end(JSON.stringify({ error: receipt.error }));
}

async function readAndReceive(request: IncomingMessage, receive: Receive): Promise<Receipt> {
  const header = (name: string) => String(request.headers[name] ?? "");
  const [id, name, signature] = [
    header("x-github-delivery"),
    header("x-github-event"),
    header("x-hub-signature-256"),
  ];
  if (!signature) return { status: 401, error: "The delivery is not signed. Give the App a webhook secret." };
  if (!id || !name) return { status: 400, error: "X-GitHub-Delivery and X-GitHub-Event are required." };

  // Reading also fails if the sender disconnects, but then nobody sees the response.
  const body = await readBody(request, { limit: `${MAX_DELIVERY_MB}mb` }).catch(() => undefined);
  if (!body) return { status: 413, error: `The body is larger than ${MAX_DELIVERY_MB} MB.` };
  return receive({ id, name, signature, payload: body.toString() });
}
