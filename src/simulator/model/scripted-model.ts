import { randomBytes, randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { listen } from "../../host/sockets.ts";
import { type Conversation, type Move, readRequest } from "./conversation.ts";
import { DIALECTS } from "./dialects.ts";

/** Decides the model's next move. With a `Response`, it answers in the provider's place. */
export type Script = (conversation: Conversation) => Move | Response | Promise<Move | Response>;

/** A model provider on loopback that follows a script. Like a real one, it wants its key. */
export async function startScriptedModel(script: Script) {
  const key = randomBytes(24).toString("hex");
  const refuse = (status: number, message: string) => Response.json({ error: { message } }, { status });

  const handle = async (request: Request): Promise<Response> => {
    const dialect = DIALECTS.get(new URL(request.url).pathname);
    if (!dialect) return refuse(404, "No such route.");
    const given =
      request.headers.get("x-api-key") ?? request.headers.get("authorization")?.replace(/^Bearer /, "");
    if (given !== key) return refuse(401, `Incorrect API key provided: ${given}`);

    const { conversation, shell, stream } = readRequest(await request.json());
    const move = await script(conversation);
    if (move instanceof Response) return move;

    const { body, events } = dialect({
      move,
      id: randomUUID(),
      shell,
      input: tokensIn(conversation.request),
      output: tokensIn(move),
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

function tokensIn(value: unknown): number {
  return Math.ceil(JSON.stringify(value).length / 4);
}
