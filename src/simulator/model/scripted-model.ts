import { randomBytes, randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { listen } from "../../host/sockets.ts";
import { type Conversation, type ModelStep, readRequest } from "./conversation.ts";
import { ENCODERS } from "./encoders.ts";
import { faultOf } from "./validation.ts";

/** Decides the model's next step. A `Response` is sent as it is, for example to simulate an error. */
export type Script = (conversation: Conversation) => ModelStep | Response | Promise<ModelStep | Response>;

/**
 * Starts a model provider on loopback that follows a script. Like a real one, it requires its API key and,
 * if it `isStrict`, a valid request.
 */
export async function startScriptedModel(script: Script, { isStrict = true } = {}) {
  const key = randomBytes(24).toString("hex");
  const errorResponse = (status: number, message: string) =>
    Response.json({ error: { message } }, { status });

  const handle = async (request: Request): Promise<Response> => {
    const { pathname } = new URL(request.url);
    const encode = ENCODERS.get(pathname);
    if (!encode) return errorResponse(404, "No such route.");
    const given =
      request.headers.get("x-api-key") ?? request.headers.get("authorization")?.replace(/^Bearer /, "");
    if (given !== key) return errorResponse(401, `Incorrect API key provided: ${given}`);

    const json: unknown = await request.json();
    const fault = isStrict && faultOf(pathname, json);
    if (fault) return errorResponse(400, fault);
    const { conversation, shell, stream } = readRequest(json, Object.fromEntries(request.headers));
    const step = await script(conversation);
    if (step instanceof Response) return step;

    const { body, events } = encode({
      step,
      id: randomUUID(),
      shell,
      input: step.inputTokens ?? estimateTokens(conversation.request),
      output: estimateTokens(step),
    });
    if (!stream) return Response.json(body);
    const lines = events.map((event) =>
      typeof event === "string"
        ? `data: ${event}`
        : `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}`,
    );
    return new Response(`${lines.join("\n\n")}\n\n`, { headers: { "content-type": "text/event-stream" } });
  };

  return Object.assign(
    await listen(createServer(getRequestListener(handle, { overrideGlobalObjects: false }))),
    { key },
  );
}

function estimateTokens(value: unknown): number {
  return Math.ceil(JSON.stringify(value).length / 4);
}
