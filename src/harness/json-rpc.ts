// The client's side of JSON-RPC over lines, as Codex's app server and the Agent Client Protocol speak it.

import { z } from "zod";
import { isRecord } from "../text/json.ts";
import type { HarnessEvent, Input } from "./driver.ts";

const METHOD_NOT_FOUND = -32_601;
const UNREAD = "unread-";

const message = z.object({
  id: z.union([z.string().max(200), z.number()]).nullish(),
  method: z.string().optional(),
  params: z.unknown().optional(),
  result: z.unknown().optional(),
  error: z.object({ message: z.string(), data: z.unknown().optional() }).nullish(),
});

type Handlers = {
  /** Translates a notification into events. */
  onNotification(method: string, params: unknown): HarnessEvent[];
  /** Gives the result for a request of the harness's. One that gets none is told that there is no such method. */
  onRequest?(method: string, params: unknown): object | undefined;
};

type Pending = (answer: z.output<typeof message>) => HarnessEvent[];

export function jsonRpcClient(input: Input, { onNotification, onRequest }: Handlers) {
  const pending = new Map<unknown, Pending>();
  let lastId = 0;
  const send = (fields: object) => input.send({ jsonrpc: "2.0", ...fields });

  /** Ends the turn, with an error if there is one. */
  const end = (error?: string): HarnessEvent[] => {
    input.finish();
    return [{ type: "end", error }];
  };

  return {
    end,
    notify: (method: string) => send({ method }),

    /** Sends a request whose answer does not matter. */
    fire: (method: string, params: object) => send({ id: `${UNREAD}${++lastId}`, method, params }),

    /** Sends a request. An error, or a result that does not match `shape`, ends the turn. */
    request<T>(
      method: string,
      params: object,
      shape: z.ZodType<T>,
      then: (result: T) => HarnessEvent[],
    ): HarnessEvent[] {
      pending.set(++lastId, ({ result, error }) => {
        if (error) return end(`${method}: ${error.message} ${JSON.stringify(error.data) ?? ""}`.trim());
        const parsed = shape.safeParse(result);
        return parsed.success
          ? then(parsed.data)
          : end(`Its answer to ${method} breaks the protocol: ${z.prettifyError(parsed.error)}`);
      });
      send({ id: lastId, method, params });
      return [];
    },

    read(json: unknown): HarnessEvent[] {
      const line = message.safeParse(json).data;
      const isAnswer = isRecord(json) && !("method" in json) && ("result" in json || "error" in json);
      const isExpected = line && (pending.has(line.id) || String(line.id).startsWith(UNREAD));
      // The answer that we wait for would never come.
      if (isAnswer && !isExpected)
        return end(`It gave an answer that breaks the protocol: ${JSON.stringify(json).slice(0, 1000)}`);
      if (!line) return [];
      const { id, method, params } = line;
      if (method === undefined) {
        const settle = pending.get(id);
        pending.delete(id);
        return settle?.(line) ?? [];
      }
      if (id === undefined || id === null) return onNotification(method, params);
      const result = onRequest?.(method, params);
      send(
        result
          ? { id, result }
          : { id, error: { code: METHOD_NOT_FOUND, message: "This client has no such method." } },
      );
      return [];
    },
  };
}
