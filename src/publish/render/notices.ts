import { DISK_IS_FULL } from "../../host/full-disk.ts";
import type { Run } from "../../run/run.ts";
import { cut } from "../../text/markdown.ts";
import { count } from "../../text/plain.ts";
import { detailBlock, type Paragraph } from "./compose.ts";
import { type Byline, footer } from "./footer.ts";

const STEP_LENGTH = 100;

/** What the status comment says while a run is under way. */
export type Notice =
  | { kind: "queued"; waitsFor: WaitsFor }
  | { kind: "working"; steps: string[] }
  | { kind: "interrupted"; why: string }
  | { kind: "retrying"; error: string }
  | { kind: "cannot store"; isRedisFull: boolean }
  | { kind: "publication delayed" };

export type WaitsFor = { requestsAhead: number } | { slotLimit: number } | "disk" | "worker";

export function noticeText(run: Run, notice: Notice, byline: Byline): string {
  return [...paragraphsOf(notice, byline.name, run.familiar), footer(run, byline)]
    .filter(Boolean)
    .join("\n\n");
}

function paragraphsOf(notice: Notice, name: string, handle: string): Paragraph[] {
  switch (notice.kind) {
    case "queued":
      return [`**${name} will get to this.** ${describeWait(notice.waitsFor)}`];
    case "working": {
      const lines = notice.steps.map((step) => cut(step.replace(/\s+/g, " "), STEP_LENGTH));
      return [
        `**${name} is working on this.** To stop it, comment \`@${handle} cancel\`.`,
        detailBlock(lines.join("\n")),
      ];
    }
    case "interrupted":
      return [`**${name} was interrupted.** ${notice.why}`];
    case "retrying":
      return [`**${name} cannot go on yet,** and will try again.`, detailBlock(notice.error)];
    case "cannot store": {
      const why = notice.isRedisFull
        ? "Redis has no room for it"
        : "the blob store is down, or has no room for it";
      return [
        `**${name} has done its work, but ${why}.** The run waits, and the operator's log has the details.`,
      ];
    }
    case "publication delayed":
      return [
        `**${name} has finished,** but the result cannot be published yet. It is kept, and will be tried again.`,
      ];
  }
}

function describeWait(waitsFor: WaitsFor): string {
  if (waitsFor === "disk") return DISK_IS_FULL;
  if (waitsFor === "worker") return "It waits for a free worker.";
  if ("requestsAhead" in waitsFor)
    return `It waits for ${count(waitsFor.requestsAhead, "earlier request")} on this thread.`;
  return `It waits because the installation may have ${count(waitsFor.slotLimit, "run")} at once. That is \`limits.concurrent_runs\` in the policy.`;
}
