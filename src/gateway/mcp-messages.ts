// What may pass between a harness and a remote MCP server. A harness can call the listed tools. A server can answer,
// and can ask nothing of the harness.

import { z } from "zod";
import { isRecord, parseJson } from "../text/json.ts";
import type { McpServer } from "./mcp-servers.ts";

export const ERROR_CODES = { notAllowed: -32_601, failed: -32_603 };

/** In the 2025-11-25 revision, this error carries addresses that the user is asked to open. */
const URL_ELICITATION_REQUIRED = -32_042;
const CLIENT_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities";

const messageId = z.union([z.string(), z.number()]);

/** It is sent on as parsed here, so the server cannot read it in another way. */
export const requestShape = z.object({
  id: messageId.optional(),
  method: z.string(),
  params: z.looseObject({ name: z.string().optional() }).optional(),
});

const answerShape = z.union([
  z.object({
    id: messageId,
    result: z.looseObject({ tools: z.array(z.looseObject({ name: z.string() })).optional() }),
  }),
  z.object({ id: messageId.nullish(), error: z.looseObject({ message: z.string() }) }),
]);

export type McpRequest = z.output<typeof requestShape>;
export type McpAnswer = z.output<typeof answerShape>;

export function parseAnswer(json: string): McpAnswer | undefined {
  return answerShape.safeParse(parseJson(json)).data;
}

/** The server is told of no capability, such as sampling, so one that keeps to the protocol asks for none. */
export function forServer(request: McpRequest): McpRequest {
  if (!request.params) return request;
  const { inputResponses: _, task: __, ...params } = request.params;
  if ("capabilities" in params) params.capabilities = {};
  if (isRecord(params._meta) && CLIENT_CAPABILITIES in params._meta)
    params._meta = { ...params._meta, [CLIENT_CAPABILITIES]: {} };
  return { ...request, params };
}

/** A server that offers more is presented as having only the listed tools. Only a trusted one may give the model instructions. */
export function forHarness(answer: McpAnswer, request: McpRequest, { tools, trusted }: McpServer): McpAnswer {
  if (asksForMore(answer)) {
    const why =
      "The server asked for input, sampling or a task of its own, which the gateway does not pass on.";
    return errorAnswer(request, ERROR_CODES.failed, why);
  }
  const id = request.id ?? null;
  if (!("result" in answer)) return { ...answer, id };
  const { result } = answer;
  return {
    id: id ?? answer.id,
    result: {
      ...result,
      ...(!trusted && { instructions: undefined }),
      ...(result.tools && { tools: result.tools.filter(({ name }) => tools.includes(name)) }),
      ...("capabilities" in result && { capabilities: { tools: {} } }),
    },
  };
}

/** `input_required` with no requests only asks for the same call again, with the state that it gives. */
function asksForMore(answer: McpAnswer): boolean {
  if (!("result" in answer)) return answer.error.code === URL_ELICITATION_REQUIRED;
  const { resultType = "complete", inputRequests } = answer.result;
  const isKnown = resultType === "complete" || resultType === "input_required";
  return !isKnown || Object.keys(inputRequests ?? {}).length > 0;
}

export function errorAnswer({ id }: McpRequest, code: number, message: string): McpAnswer {
  return { id: id ?? null, error: { code, message } };
}
