import { z } from "zod";
import { PLACEHOLDER_KEY } from "../gateway/apis.ts";
import { type Driver, type LaunchContext, mcpEntries } from "./driver.ts";
import { eventReader, on, tokenUsage, toolResult } from "./events.ts";

/** Leaves out its web, memory, swarm and self-development tools. */
const TOOLS = "bash,read,write,edit,multiedit,apply_patch,agentgrep,ls";

const read = eventReader(
  on("text_delta", { text: z.string() }, ({ text }) => ({ type: "text", text, isPart: true })),
  on("tool_start", { name: z.string() }, ({ name }) => ({ type: "tool", name })),
  on("tool_done", { output: toolResult }, ({ output }) => output),
  on("done", { usage: tokenUsage }, ({ usage }) => [...usage, { type: "end" }]),
  on("error", { message: z.string() }, ({ message }) => ({ type: "end", error: message })),
);

/**
 * The one provider whose URL both jcode and jcode-harness let us set. `openai-api` would replace a model name that it
 * does not know.
 */
export function compatibleProvider({ url }: LaunchContext["model"]) {
  return {
    provider: "openai-compatible",
    env: { JCODE_OPENAI_COMPAT_API_BASE: `${url}/v1`, OPENAI_COMPAT_API_KEY: PLACEHOLDER_KEY },
  };
}

/** 1jehuang/jcode. */
export const jcode: Driver = {
  program: "jcode",
  testedWith: "0.79",
  installHint: "Install it from github.com/1jehuang/jcode.",
  apis: ["anthropic", "openai"],
  mcp: ["local"],
  hidden: [".jcode", ".agents", ".claude", ".mcp.json"],

  async start({ prompt, inside, model, mcpServers, write }) {
    const hasServers = Object.keys(mcpServers).length > 0;
    await write("mcp.json", { servers: mcpEntries(mcpServers).mcpServers });
    const { provider, env } =
      model.api === "anthropic"
        ? {
            provider: "anthropic-api",
            env: { ANTHROPIC_BASE_URL: `${model.url}/v1`, JCODE_ANTHROPIC_MODEL: model.name },
          }
        : compatibleProvider(model);
    return {
      args: [
        ..."run --ndjson --quiet --no-update --no-selfdev".split(" "),
        ...[
          "-C",
          inside.workspace,
          "-p",
          provider,
          "-m",
          model.name,
          "--tools",
          hasServers ? `${TOOLS},mcp` : TOOLS,
        ],
        ...["--", prompt],
      ],
      env: {
        ...env,
        JCODE_HOME: inside.state,
        JCODE_RUNTIME_DIR: inside.state,
        JCODE_NO_TELEMETRY: "1",
        JCODE_NO_AUTO_UPDATE: "1",
        JCODE_MEMORY_ENABLED: "false",
        JCODE_RUN_MCP: hasServers ? "1" : "0",
        // Otherwise it keeps prompting itself to continue.
        JCODE_RUN_AUTO_POKE: "0",
      },
      read,
    };
  },
};
