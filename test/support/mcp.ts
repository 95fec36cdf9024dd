import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { listen } from "../../src/host/sockets.ts";
import { untilTestEnds } from "./folders.ts";

const TOOLS = ["get_issue", "delete_issue"].map((name) => ({
  name,
  description: name,
  inputSchema: { type: "object" },
}));

/** An MCP server with two tools, which answers in streams that it leaves open. `seen` has what it was sent. */
export async function startMcpServer() {
  const seen = [];
  const server = createServer(async (request, response) => {
    const { id, method, params } = await json(request);
    const { authorization = "" } = request.headers;
    seen.push([method, params?.name, authorization].filter(Boolean).join(" "));
    const result = {
      initialize: {
        protocolVersion: "2025-06-18",
        capabilities: { tools: {}, resources: {} },
        serverInfo: { name: "errors", version: "1" },
      },
      "tools/list": { tools: TOOLS },
      "tools/call": { content: [{ type: "text", text: `Result of ${params?.name} ${authorization}` }] },
    }[method];
    if (!result) return response.writeHead(id === undefined ? 202 : 400).end();
    response.writeHead(200, { "content-type": "text/event-stream", "mcp-session-id": "one" });
    for (const message of [
      { id: "its-own", method: "sampling/createMessage" },
      { id, result },
    ])
      response.write(`data: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`);
  });
  return { seen, url: `${untilTestEnds(await listen(server)).url}/mcp` };
}
