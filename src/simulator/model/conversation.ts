import { z } from "zod";

/** What a script is given: the text of the user messages, the output of each command so far, and the raw request. */
export type Conversation = {
  prompt: string;
  outputs: string[];
  request: unknown;
  headers: Record<string, string>;
};

/**
 * The model's next step: run a shell command, call another tool, or end its turn with a message. `inputTokens` is the
 * usage to report, in place of an estimate.
 */
export type ModelStep = ({ run: string } | { call: string; input: object } | { say: string }) & {
  inputTokens?: number;
};

/** Codex gives its newer models this one tool, which runs JavaScript that calls the others. */
export const SCRIPT_TOOL = "exec";

const plainText = z.union([
  z.string(),
  z
    .array(z.object({ text: z.string().default("") }))
    .transform((all) => all.map(({ text }) => text).join("\n")),
]);
const block = z.object({ type: z.string(), text: z.string().default(""), content: plainText.default("") });

const withName = z.object({ name: z.string().optional() });

const item = z.object({
  type: z.string().optional(),
  role: z.string().optional(),
  content: z
    .union([z.string().transform((text) => [{ type: "text", text, content: "" }]), z.array(block)])
    .nullish(),
  output: plainText.optional(),
  tools: z.array(withName).default([]),
});

/** Requests of the Messages, Chat Completions and Responses APIs are similar enough for one schema. */
const anyRequest = z.object({
  messages: z.array(item).default([]),
  input: z
    .preprocess(
      (input) => (typeof input === "string" ? [{ role: "user", content: input }] : input),
      z.array(item),
    )
    .default([]),
  tools: z.array(withName.extend({ function: withName.optional() })).default([]),
  stream: z.boolean().default(false),
});

export function readRequest(request: unknown, headers: Conversation["headers"]) {
  const { messages, input, tools, stream } = anyRequest.parse(request);
  const items = [...messages, ...input];
  const textOf = ({ content }: z.output<typeof item>) => (content ?? []).map(({ text }) => text).join("\n");

  const outputs = items.flatMap((each) => {
    if (each.role === "tool") return [textOf(each)];
    return (
      each.output ??
      (each.content ?? []).filter(({ type }) => type === "tool_result").map(({ content }) => content)
    );
  });
  const prompt = items
    .filter(({ role }) => role === "user")
    .map(textOf)
    .join("\n");
  const added = input.flatMap((each) => each.tools);
  const names = [...tools.map((tool) => tool.function ?? tool), ...added].map(({ name = "" }) => name);
  const hasScriptTool = input.some(({ type }) => type === "additional_tools");
  const shell =
    names.find((name) => /^(bash|shell|exec_command)$/i.test(name)) ??
    (hasScriptTool ? SCRIPT_TOOL : "shell");
  return { conversation: { prompt, outputs, request, headers }, shell, stream };
}
