import { LIMITS } from "../github/limits.ts";
import type { FinishedRun } from "../store/run.ts";
import { cut } from "../text/markdown.ts";
import { compose, PARTIAL_NOTE } from "./compose.ts";

export function pullRequestText({ id, thread, actor, outcome }: FinishedRun): {
  title: string;
  body: string;
} {
  return {
    title: cut(thread.title, LIMITS.title - 1),
    body: compose({
      // First, where nothing that the harness leaves unclosed can hide it.
      before: [`Closes #${thread.number}`, outcome.status === "partial" && PARTIAL_NOTE],
      text: outcome.text,
      after: [`<sub>Requested by ${actor} · run ${id}</sub>`],
    }),
  };
}
