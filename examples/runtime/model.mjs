// One conversation with a model that has one tool, a shell. The environment says which API to use: familiard
// points it at the run's gateway, and the key that we send is a placeholder.

/**
 * @typedef {{ id: string, command: string }} Call
 * @typedef {object} Conversation
 * @property {() => Promise<{ text: string, calls: Call[] }>} next Asks the model for its next move.
 * @property {(results: { id: string, output: string }[]) => void} report Tells it what its calls printed.
 * @typedef {(model: string, instructions: string, task: string) => Conversation} Start
 */

const { env } = process;
const SHELL = { name: "shell", description: "Runs a shell command and returns what it printed." };
const PARAMETERS = { type: "object", properties: { command: { type: "string" } }, required: ["command"] };

/** @type {Start} */
function anthropic(model, system, task) {
  const headers = { "x-api-key": env.ANTHROPIC_API_KEY ?? "", "anthropic-version": "2023-06-01" };
  const tools = [{ ...SHELL, input_schema: PARAMETERS }];
  /** @type {object[]} */
  const messages = [{ role: "user", content: task }];
  return {
    async next() {
      /** @type {{ content: { type: string, text?: string, id: string, input: { command: string } }[] }} */
      const { content } = await post(`${env.ANTHROPIC_BASE_URL}/v1/messages`, headers, {
        model,
        max_tokens: 8192,
        system,
        tools,
        messages,
      });
      messages.push({ role: "assistant", content });
      return {
        text: content.map(({ text }) => text ?? "").join(""),
        calls: content
          .filter(({ type }) => type === "tool_use")
          .map(({ id, input }) => ({ id, command: input.command })),
      };
    },
    report(results) {
      const content = results.map(({ id, output }) => ({
        type: "tool_result",
        tool_use_id: id,
        content: output,
      }));
      messages.push({ role: "user", content });
    },
  };
}

/** @type {Start} */
function openai(model, system, task) {
  const headers = { authorization: `Bearer ${env.OPENAI_API_KEY}` };
  const tools = [{ type: "function", function: { ...SHELL, parameters: PARAMETERS } }];
  /** @type {object[]} */
  const messages = [
    { role: "system", content: system },
    { role: "user", content: task },
  ];
  return {
    async next() {
      const { choices } = await post(`${env.OPENAI_BASE_URL}/chat/completions`, headers, {
        model,
        tools,
        messages,
      });
      /** @type {{ content: string | null, tool_calls?: { id: string, function: { arguments: string } }[] }} */
      const message = choices[0].message;
      messages.push(message);
      const calls = (message.tool_calls ?? []).map((call) => ({
        id: call.id,
        command: JSON.parse(call.function.arguments).command,
      }));
      return { text: message.content ?? "", calls };
    },
    report(results) {
      messages.push(
        ...results.map(({ id, output }) => ({ role: "tool", tool_call_id: id, content: output })),
      );
    },
  };
}

/**
 * @param {string} url
 * @param {Record<string, string>} headers
 * @param {object} body
 */
async function post(url, headers, body) {
  const response = await fetch(url, {
    method: "POST",
    headers: { ...headers, "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  const text = await response.text();
  if (!response.ok) throw new Error(`The model answered ${response.status}: ${text}`);
  return JSON.parse(text);
}

export const startConversation = env.ANTHROPIC_BASE_URL ? anthropic : openai;
