import { z } from "zod";
import { type Dialogue, type Driver, type Input, type LaunchContext, mcpEntries } from "./driver.ts";
import { contentBlocks, eventReader, on, tokenUsage, toolResult } from "./events.ts";

/** The first two need the web. The others wait for a person, or for a time after the run. */
const DISALLOWED_TOOLS =
  "WebFetch,WebSearch,AskUserQuestion,EnterPlanMode,EnterWorktree,ScheduleWakeup,CronCreate";

/** familiard credits the requester itself. */
const SETTINGS = { attribution: { commit: "", pr: "" } };

/** Anthropic's Claude Code. */
export const claudeCode: Driver = {
  program: "claude",
  testedWith: "2.1",
  installHint:
    "Install it with npm install -g --allow-scripts=@anthropic-ai/claude-code @anthropic-ai/claude-code.",
  apis: ["anthropic"],
  mcp: ["local", "remote"],
  takesModelSettings: true,
  hasSystemPrompt: true,
  keepsState: true,
  hidden: [".claude", ".mcp.json"],

  start: (context) => ({
    args: argumentsOf(context),
    env: {
      CLAUDE_CONFIG_DIR: context.inside.state,
      IS_SANDBOX: "1",
      DISABLE_TELEMETRY: "1",
      DISABLE_AUTOUPDATER: "1",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      CLAUDE_CODE_DISABLE_AUTO_MEMORY: "1",
      ...(context.model.contextWindow && {
        // The first counts only for a model that it does not know.
        CLAUDE_CODE_MAX_CONTEXT_TOKENS: String(context.model.contextWindow),
        CLAUDE_CODE_AUTO_COMPACT_WINDOW: String(context.model.contextWindow),
      }),
    },
    converse: (input) => converse(input, context.prompt),
  }),
};

function argumentsOf({ system, resume, model, mcpServers, mcpUrls }: LaunchContext): string[] {
  const remote = Object.entries(mcpUrls).map(([name, url]) => [name, { type: "http", url }]);
  const servers = { ...mcpEntries(mcpServers).mcpServers, ...Object.fromEntries(remote) };
  return [
    ..."--print --input-format stream-json --output-format stream-json --verbose".split(" "),
    // With these two, a repository's hooks, plugins and MCP servers are not loaded.
    ..."--setting-sources user --strict-mcp-config".split(" "),
    ...["--dangerously-skip-permissions", "--disallowed-tools", DISALLOWED_TOOLS],
    ...["--mcp-config", JSON.stringify({ mcpServers: servers })],
    ...["--settings", JSON.stringify(SETTINGS)],
    ...["--append-system-prompt-file", system.path],
    ...["--model", model.name],
    ...(model.effort ? ["--effort", model.effort] : []),
    ...(resume ? [`--resume=${resume}`] : []),
  ];
}

function converse(input: Input, prompt: string): Dialogue {
  const say = (content: string) => input.send({ type: "user", message: { role: "user", content } });
  say(prompt);
  return {
    steer: say,
    read: eventReader(
      on("system", { subtype: z.literal("init"), session_id: z.uuid() }, ({ session_id }) => ({
        type: "conversation",
        id: session_id,
      })),
      // A subagent's messages have a parent, and are not the answer.
      on(
        "assistant",
        { message: z.object({ content: contentBlocks }), parent_tool_use_id: z.string().nullish() },
        ({ message, parent_tool_use_id }) => (parent_tool_use_id ? [] : message.content),
      ),
      on(
        "user",
        {
          message: z.object({ content: z.array(z.object({ content: toolResult })) }),
          parent_tool_use_id: z.string().nullish(),
        },
        ({ message, parent_tool_use_id }) =>
          parent_tool_use_id ? [] : message.content.flatMap(({ content }) => content),
      ),
      // After an API error, its `subtype` is still "success".
      on(
        "result",
        { is_error: z.boolean(), subtype: z.string(), result: z.string().optional(), usage: tokenUsage },
        (line) => {
          input.close();
          return [
            ...line.usage,
            { type: "end", error: line.is_error ? (line.result ?? line.subtype) : undefined },
          ];
        },
      ),
    ),
  };
}
