import type { IncomingMessage, ServerResponse } from "node:http";
import readBody from "raw-body";
import type { Receipt, Receive } from "./receiver.ts";

export const WEBHOOK_PATH = "/api/github/webhooks";

/** GitHub sends nothing larger. */
const MAX_DELIVERY_MB = 25;

export function isDelivery({ method, url = "" }: IncomingMessage): boolean {
  return method === "POST" && url.split("?")[0] === WEBHOOK_PATH;
}

/** Answers on Node's own request, because making a web `Request` of it would cost as much as all the rest. */
export async function answerDelivery(
  request: IncomingMessage,
  response: ServerResponse,
  receive: Receive,
): Promise<void> {
  const receipt = await receiptFor(request, receive);
  if (receipt.status === 200) return void response.end("ok\n");

  // A sender that is still writing would not read the answer.
  request.resume();
  response
    .writeHead(receipt.status, { "content-type": "application/json" })
    .end(JSON.stringify({ error: receipt.error }));
}

async function receiptFor(request: IncomingMessage, receive: Receive): Promise<Receipt> {
  const header = (name: string) => String(request.headers[name] ?? "");
  const [id, name, signature] = [
    header("x-github-delivery"),
    header("x-github-event"),
    header("x-hub-signature-256"),
  ];
  if (!signature) return { status: 401, error: "The delivery is not signed. Give the App a webhook secret." };
  if (!id || !name) return { status: 400, error: "X-GitHub-Delivery and X-GitHub-Event are required." };

  // The only other failure is a sender that has gone, and hears no answer.
  const body = await readBody(request, { limit: `${MAX_DELIVERY_MB}mb` }).catch(() => undefined);
  if (!body) return { status: 413, error: `The body is larger than ${MAX_DELIVERY_MB} MB.` };
  return receive({ id, name, signature, payload: body.toString() });
}
