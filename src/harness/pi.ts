import { z } from "zod";
import { PLACEHOLDER_KEY } from "../gateway/apis.ts";
import type { Driver, HarnessEvent } from "./driver.ts";
import { contentBlocks, eventReader, on } from "./events.ts";

const message = z.object({
  role: z.literal("assistant"),
  content: contentBlocks,
  usage: z.object({ input: z.number(), output: z.number() }),
  stopReason: z.string(),
  errorMessage: z.string().optional(),
});

// pi exits with 0 even after an error, and its final event repeats the whole conversation. So the result is read from
// its last message.
const read = eventReader(
  on("message_end", { message }, ({ message: { content, usage, stopReason, errorMessage } }) => {
    const end: HarnessEvent = {
      type: "end",
      error: stopReason === "stop" ? undefined : (errorMessage ?? `The model stopped: ${stopReason}`),
    };
    return [...content, { type: "usage", ...usage }, ...(stopReason === "toolUse" ? [] : [end])];
  }),
);

/** The pi coding agent. */
export const pi: Driver = {
  program: "pi",
  testedWith: "0.73",
  installHint: "Install it with npm install -g @mariozechner/pi-coding-agent.",
  apis: ["anthropic", "openai"],
  hidden: [".pi", ".agents"],

  async start({ prompt, inside, model, write }) {
    const route =
      model.api === "anthropic"
        ? { api: "anthropic-messages", baseUrl: model.url }
        : { api: "openai-completions", baseUrl: `${model.url}/v1` };
    await write("models.json", {
      providers: { gateway: { ...route, apiKey: PLACEHOLDER_KEY, models: [{ id: model.name }] } },
    });
    return {
      args: [
        ..."--print --mode json --offline --no-session --provider gateway".split(" "),
        ..."--no-extensions --no-prompt-templates --no-themes --no-skills --no-context-files".split(" "),
        ...["--model", model.name],
      ],
      env: { PI_CODING_AGENT_DIR: inside.state, PI_TELEMETRY: "0" },
      stdin: prompt,
      read,
    };
  },
};
