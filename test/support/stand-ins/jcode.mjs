// Behaves as jcode 0.79 was seen to: text in pieces, and an error as an event.

import { argv, converse, emit, usage } from "./agent.mjs";

const { ANTHROPIC_BASE_URL, JCODE_RUN_AUTO_POKE, JCODE_NO_TELEMETRY } = process.env;
if (argv[0] !== "run" || !argv.includes("--ndjson") || JCODE_RUN_AUTO_POKE !== "0" || !JCODE_NO_TELEMETRY)
  process.exit(2);

emit({ type: "start" });
try {
  const onTool = () => emit({ type: "tool_start", name: "bash" });
  const text = await converse(ANTHROPIC_BASE_URL, argv.at(-1), {
    loads: [".mcp.json", ".jcode/prompt-overlay.md"],
    onTool,
    onResult: (output) => emit({ type: "tool_done", name: "bash", output, error: null }),
  });
  for (const piece of text.split(/(?= )/)) emit({ type: "text_delta", text: piece });
  emit({ type: "done", text, usage });
} catch ({ message }) {
  emit({ type: "error", message });
  process.exitCode = 1;
}
