import { z } from "zod";
import { type Driver, mcpEntries } from "./driver.ts";
import { contentBlocks, eventReader, on, tokenUsage } from "./events.ts";

const read = eventReader(
  on("assistant", { message: z.object({ content: contentBlocks }) }, ({ message }) => message.content),
  // After an API error, its `subtype` is still "success".
  on(
    "result",
    { is_error: z.boolean(), subtype: z.string(), result: z.string().optional(), usage: tokenUsage },
    (line) => [
      ...line.usage,
      { type: "end", error: line.is_error ? (line.result ?? line.subtype) : undefined },
    ],
  ),
);

/** Anthropic's Claude Code. */
export const claudeCode: Driver = {
  program: "claude",
  testedWith: "2.1",
  installHint: "Install it with npm install -g @anthropic-ai/claude-code.",
  apis: ["anthropic"],
  takesMcpServers: true,
  hidden: [".claude", ".mcp.json"],

  start: ({ prompt, inside, model, mcpServers }) => ({
    args: [
      ..."--print --output-format stream-json --verbose --no-session-persistence".split(" "),
      ..."--bare --setting-sources user --strict-mcp-config".split(" "),
      ..."--dangerously-skip-permissions --tools Bash,Edit,Read,Write".split(" "),
      ...["--mcp-config", JSON.stringify({ mcpServers: mcpEntries(mcpServers).mcpServers })],
      ...["--model", model.name],
    ],
    env: {
      CLAUDE_CONFIG_DIR: inside.state,
      IS_SANDBOX: "1",
      DISABLE_TELEMETRY: "1",
      DISABLE_AUTOUPDATER: "1",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      CLAUDE_CODE_DISABLE_AUTO_MEMORY: "1",
    },
    stdin: prompt,
    read,
  }),
};
