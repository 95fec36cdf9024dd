// Text that reaches a harness after its start: people's messages, and the results of remote MCP servers. Each is stored
// as a source of the run first, so that the gate knows of it whatever happens next.

import type { Deps } from "../deps.ts";
import type { OnToolCall } from "../gateway/mcp-proxy.ts";
import { AsyncDisposableStack, handOver } from "../host/disposal.ts";
import { Interrupted } from "../run/errors.ts";
import type { Source } from "../run/inputs.ts";
import { inboxKeyOf } from "../run/origin.ts";
import type { Run } from "../run/run.ts";
import { inboxTopic } from "../store/notifications.ts";
import type { Steering } from "./job.ts";

type StoreDeps = Deps<"store">;

export function steeringFor(run: Run, deps: StoreDeps): Steering {
  const { inboxes, notifications, runs } = deps.store;
  const key = inboxKeyOf(run);
  return {
    async listen(onMessage) {
      await using resources = new AsyncDisposableStack();
      let isListening = true;
      // If this fails, messages are only delayed: a message that no harness hears becomes the next request.
      await inboxes.setListening(run, true).catch(() => {});
      resources.defer(async () => {
        isListening = false;
        const stop = async () => (await runs.isCurrent(run)) && inboxes.setListening(run, false);
        await stop().catch(() => {});
      });

      const deliver = async () => {
        for (const { id, actor, access, task } of (await inboxes.get(key)).steering ?? []) {
          await addSource(run, { what: `A later message (${id})`, author: actor, trust: access.trust }, deps);
          if (isListening) onMessage({ id, actor, words: task.words });
        }
      };
      resources.use(await notifications.watch(inboxTopic(key), deliver));
      return handOver(resources, {});
    },
  };
}

export function recordToolCalls(run: Run, deps: StoreDeps): OnToolCall {
  return async ({ name, trusted }) => {
    if (!trusted)
      await addSource(
        run,
        { what: "A tool's result", author: `MCP server ${name}`, trust: "external" },
        deps,
      );
  };
}

async function addSource(run: Run, source: Source, { store }: StoreDeps): Promise<void> {
  if (!(await store.runs.applyAs(run, { type: "read", source })))
    throw new Interrupted("Another worker has taken the run over.");
}
