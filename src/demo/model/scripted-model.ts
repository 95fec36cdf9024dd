import { randomBytes, randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { listen } from "../../host/sockets.ts";
import { type Conversation, DIALECTS, type Move } from "./dialects.ts";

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

    const move = await script(dialect.read(await request.json()));
    if (move instanceof Response) return move;
    const answer = dialect.answer(move, randomUUID());
    if (!Array.isArray(answer)) return Response.json(answer);
    const stream = answer.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
    return new Response(stream, { headers: { "content-type": "text/event-stream" } });
  };

  return Object.assign(
    await listen(createServer(getRequestListener(handle, { overrideGlobalObjects: false }))),
    { key },
  );
}
