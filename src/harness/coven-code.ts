import { z } from "zod";
import { PLACEHOLDER_KEY } from "../gateway/apis.ts";
import { failureWithLog } from "../run/outcome.ts";
import { concludeContract, contractArguments } from "./contract.ts";
import { type Driver, mcpEntries } from "./driver.ts";
import { eventReader, on, tokenUsage } from "./events.ts";

/** coven-code stops after 10 turns by default. The gateway's limit on requests applies instead. */
const MAX_TURNS = "100000";

const read = eventReader(
  on("text_delta", { text: z.string() }, ({ text }) => ({ type: "text", text, isPart: true })),
  on("tool_start", { tool: z.string() }, ({ tool }) => ({ type: "tool", name: tool })),
  on("result", { usage: tokenUsage }, ({ usage }) => [...usage, { type: "end" }]),
);

/** OpenCoven's coven-code, the reference runtime of the contract. */
export const covenCode: Driver = {
  program: "coven-code",
  testedWith: "main of August 2026",
  installHint: "Build it from the main branch of github.com/OpenCoven/coven-code.",
  apis: ["anthropic"],
  mcp: ["local"],
  hidden: [".coven-code"],

  async start({ brief, prompt, inside, model, mcpServers, write }) {
    // Every task is presented as a mention. coven-code treats a review comment as read-only, and fails on an issue
    // unless it commits. The real task is in our prompt, which replaces its own and points to the context and memory.
    const { memory_policy: _, review_context: __, audit_instruction: ___, task, familiar, ...rest } = brief;
    const issue_number = "pr_number" in task ? task.pr_number : task.issue_number;
    const asMention = {
      ...rest,
      trigger: "issue_mention",
      task: { kind: "respond_to_mention", issue_number, comment_body: prompt },
      familiar: { ...familiar, model: model.name },
    };
    const servers = mcpEntries(mcpServers).entries.map(([name, server]) => ({ name, ...server }));
    await write("settings.json", { config: { mcp_servers: servers } });

    return {
      args: [
        ...contractArguments(await write("brief.json", asMention), inside),
        ...["--output-format", "stream-json", "--no-claude-md", "--max-turns", MAX_TURNS],
        ...["--provider", "anthropic", "--api-key", PLACEHOLDER_KEY, "--", prompt],
      ],
      env: {
        COVEN_CODE_HOME: inside.state,
        COVEN_CODE_DISABLE_AUTO_MEMORY: "1",
        COVEN_CODE_DISABLE_MODELS_FETCH: "1",
        COVEN_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
        RUST_LOG: "error",
      },
      read,

      async conclude({ exit, result }, readOut) {
        if (/unsupported headless contract version/.test(exit.output))
          return failureWithLog(
            "This release of coven-code rejects version-2 briefs, as 0.5.0 to 0.7.0 do. Build its main branch.",
            exit.output,
          );
        const fromFile = await concludeContract(exit, readOut);
        // Its result file concatenates all of its messages, so the answer is taken from the events instead.
        return fromFile.status === "done" ? result : fromFile;
      },
    };
  },
};
