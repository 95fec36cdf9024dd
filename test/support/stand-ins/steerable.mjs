// Speaks Claude Code's stream of JSON in both directions. Each step shows the model all that it has been told so far.

import { createInterface } from "node:readline";
import { emit, usage } from "./agent.mjs";

const messages = [];
const lines = createInterface({ input: process.stdin });
lines.on("line", (line) => messages.push(JSON.parse(line).message) === 1 && work());

async function work() {
  for (;;) {
    const body = JSON.stringify({ messages });
    const response = await fetch(`${process.env.ANTHROPIC_BASE_URL}/v1/chat/completions`, {
      method: "POST",
      body,
    });
    const text = (await response.json()).choices?.[0].message.content;
    if (text === null) continue;
    emit({ type: "assistant", message: { content: [{ type: "text", text }] } });
    return emit({ type: "result", is_error: !response.ok, subtype: "success", usage });
  }
}
