import { z } from "zod";

/** What a script sees: all that the model was told, and the output of each command so far. */
export type Conversation = { prompt: string; outputs: string[] };

/** The model runs a shell command, or ends its turn with a message. */
export type Move = { run: string } | { say: string };

/** How one model API carries conversations and moves. An answer is a JSON body, or a list of streamed events. */
export type Dialect = {
  read(request: unknown): Conversation;
  answer(move: Move, id: string): object | ({ type: string } & Record<string, unknown>)[];
};

const block = z.object({ type: z.string(), text: z.string().optional(), content: z.string().optional() });
const content = z.union([
  z.string().transform((text) => [{ type: "text", text, content: undefined }]),
  z.array(block),
]);
const items = z.array(
  z.object({
    type: z.string().optional(),
    role: z.string().optional(),
    content: content.nullish().transform((blocks) => blocks ?? []),
    output: content.optional(),
  }),
);

type Item = z.output<typeof items>[number];

const textOf = (blocks: Item["content"] = []) => blocks.map(({ text }) => text ?? "").join("\n");
const promptOf = (all: Item[]) =>
  textOf(all.flatMap(({ role, content }) => (role === "user" ? content : [])));

/** As `examples/runtime` speaks it. */
const messages: Dialect = {
  read(request) {
    const all = z.object({ messages: items }).parse(request).messages;
    const results = all.flatMap(({ content }) => content).filter(({ type }) => type === "tool_result");
    return { prompt: promptOf(all), outputs: results.map(({ content }) => content ?? "") };
  },
  answer: (move, id) => ({
    id,
    type: "message",
    role: "assistant",
    content: [
      "run" in move
        ? { type: "tool_use", id, name: "shell", input: { command: move.run } }
        : { type: "text", text: move.say },
    ],
    stop_reason: "run" in move ? "tool_use" : "end_turn",
  }),
};

/** As `examples/runtime` speaks it. */
const chatCompletions: Dialect = {
  read(request) {
    const all = z.object({ messages: items }).parse(request).messages;
    return {
      prompt: promptOf(all),
      outputs: all.filter(({ role }) => role === "tool").map(({ content }) => textOf(content)),
    };
  },
  answer(move, id) {
    const call = (command: string) => ({
      id,
      type: "function",
      function: { name: "shell", arguments: JSON.stringify({ command }) },
    });
    const message = "run" in move ? { content: null, tool_calls: [call(move.run)] } : { content: move.say };
    const finish_reason = "run" in move ? "tool_calls" : "stop";
    return {
      id,
      object: "chat.completion",
      choices: [{ index: 0, message: { role: "assistant", ...message }, finish_reason }],
    };
  },
};

/** As Codex speaks it. */
const responses: Dialect = {
  read(request) {
    const all = z.object({ input: items }).parse(request).input;
    const results = all.filter(({ type }) => type === "function_call_output");
    return { prompt: promptOf(all), outputs: results.map(({ output }) => textOf(output)) };
  },
  answer(move, id) {
    const item =
      "run" in move
        ? {
            type: "function_call",
            call_id: id,
            name: "exec_command",
            arguments: JSON.stringify({ cmd: move.run, login: false }),
          }
        : { type: "message", role: "assistant", content: [{ type: "output_text", text: move.say }] };
    return [
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", output_index: 0, item },
      { type: "response.completed", response: { id } },
    ];
  },
};

export const DIALECTS = new Map([
  ["/v1/messages", messages],
  ["/v1/chat/completions", chatCompletions],
  ["/v1/responses", responses],
]);
