// Encodes a scripted step as a response of each model API.

import { type ModelStep, SCRIPT_TOOL } from "./conversation.ts";

/** `shell` is the name of the harness's tool for commands. `input` and `output` are token counts. */
type Reply = { step: ModelStep; id: string; shell: string; input: number; output: number };

/** Encodes a reply for one API, both as a JSON body and as a list of streamed events. */
type Encoder = (reply: Reply) => { body: object; events: (Record<string, unknown> | string)[] };

/** The tool that a step calls, and its arguments. */
function callOf(step: Exclude<ModelStep, { say: string }>, shell: string): { name: string; input: object } {
  if ("call" in step) return { name: step.call, input: step.input };
  const isCodex = shell === "exec_command" || shell === SCRIPT_TOOL;
  return isCodex
    ? { name: "exec_command", input: { cmd: step.run, login: false } }
    : { name: shell, input: { command: step.run } };
}

const messages: Encoder = ({ step, id, shell, input, output }) => {
  const [block, empty, delta] =
    "say" in step
      ? [{ type: "text", text: step.say }, { text: "" }, { type: "text_delta", text: step.say }]
      : [
          { type: "tool_use", id, ...callOf(step, shell) },
          { input: {} },
          { type: "input_json_delta", partial_json: JSON.stringify(callOf(step, shell).input) },
        ];
  const stop_reason = "say" in step ? "end_turn" : "tool_use";
  const usage = { input_tokens: input, output_tokens: output };
  const body = {
    id,
    type: "message",
    role: "assistant",
    model: "scripted",
    content: [block],
    stop_reason,
    usage,
  };
  const events = [
    {
      type: "message_start",
      message: { ...body, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } },
    },
    { type: "content_block_start", index: 0, content_block: { ...block, ...empty } },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: output } },
    { type: "message_stop" },
  ];
  return { body, events };
};

const chatCompletions: Encoder = ({ step, id, shell, input, output }) => {
  const toolCall = (call: ReturnType<typeof callOf>) => ({
    index: 0,
    id,
    type: "function",
    function: { name: call.name, arguments: JSON.stringify(call.input) },
  });
  const message = {
    role: "assistant",
    ...("say" in step
      ? { content: step.say }
      : { content: null, tool_calls: [toolCall(callOf(step, shell))] }),
  };
  const finish_reason = "say" in step ? "stop" : "tool_calls";
  const usage = { prompt_tokens: input, completion_tokens: output, total_tokens: input + output };
  const chunk = { id, object: "chat.completion.chunk" };
  const events = [
    { ...chunk, choices: [{ index: 0, delta: message, finish_reason: null }] },
    { ...chunk, choices: [{ index: 0, delta: {}, finish_reason }] },
    { ...chunk, choices: [], usage },
    "[DONE]",
  ];
  return {
    body: { id, object: "chat.completion", choices: [{ index: 0, message, finish_reason }], usage },
    events,
  };
};

/** The one item of a response, and the events that stream its contents. */
function responseItem({ step, id, shell }: Reply) {
  if ("say" in step) {
    const part = { type: "output_text", text: step.say, annotations: [] };
    return {
      item: { type: "message", role: "assistant", content: [part] },
      empty: { content: [] },
      deltas: [
        { type: "response.content_part.added", content_index: 0, part: { ...part, text: "" } },
        { type: "response.output_text.delta", content_index: 0, delta: step.say },
      ],
    };
  }
  const { name, input } = callOf(step, shell);
  const json = JSON.stringify(input);
  if (shell !== SCRIPT_TOOL)
    return {
      item: { type: "function_call", call_id: id, name, arguments: json },
      empty: { arguments: "" },
      deltas: [{ type: "response.function_call_arguments.delta", delta: json }],
    };
  const script = `const result = await tools.${name}(${json}); result.image_url ? image(result) : text(result.output ?? result);`;
  return {
    item: { type: "custom_tool_call", call_id: id, name: SCRIPT_TOOL, input: script },
    empty: { input: "" },
    deltas: [],
  };
}

const responses: Encoder = (reply) => {
  const { id, input, output } = reply;
  const { item: fields, empty, deltas } = responseItem(reply);
  const item = { ...fields, id: `item_${id}`, status: "completed" };
  const start = { id, created_at: Math.floor(Date.now() / 1000), model: "scripted" };
  const body = {
    ...start,
    status: "completed",
    output: [item],
    usage: { input_tokens: input, output_tokens: output, total_tokens: input + output },
  };
  const events = [
    { type: "response.created", response: start },
    {
      type: "response.output_item.added",
      output_index: 0,
      item: { ...item, ...empty, status: "in_progress" },
    },
    ...deltas.map((delta) => ({ ...delta, output_index: 0, item_id: item.id })),
    { type: "response.output_item.done", output_index: 0, item },
    { type: "response.completed", response: body },
  ];
  return { body, events };
};

export const ENCODERS = new Map([
  ["/v1/messages", messages],
  ["/v1/chat/completions", chatCompletions],
  ["/v1/responses", responses],
]);
