import type { Deps } from "../deps.ts";
import { issueWrite } from "../github/comments.ts";
import { inboxKeyOf, scheduleOf } from "../run/origin.ts";
import { inlineCode } from "../text/markdown.ts";
import { compose } from "./render/compose.ts";
import { type Ending, statusText } from "./render/ending.ts";

const FAILURES_BEFORE_ISSUE = 3;

/** A schedule has no thread on which to fail. So it gets one issue for each series of failures. Safe to repeat. */
export async function reportFailingSchedule(
  ending: Ending,
  { github, store }: Deps<"github" | "store">,
): Promise<void> {
  const { id, outcome, repository } = ending.run;
  const schedule = scheduleOf(ending.run);
  if (schedule === undefined || outcome.status === "cancelled") return;
  const key = inboxKeyOf(ending.run);
  if (outcome.status !== "failed") return store.failures.remove(key);

  const series = await store.failures.update(key, (ids = []) =>
    [...new Set([...ids, id])].slice(0, FAILURES_BEFORE_ISSUE),
  );
  if (series?.[FAILURES_BEFORE_ISSUE - 1] !== id) return;
  const opening = `The schedule ${inlineCode(schedule)} has failed ${FAILURES_BEFORE_ISSUE} times in a row. It goes on firing, and no further issue is opened until it has succeeded once. To stop it, give it \`enabled: false\` in the policy.`;
  const latest = statusText(
    { ...ending, result: { kind: "nothing" } },
    { replies: [], hasSummary: true },
    [],
  );
  const issue = {
    marker: `${id}:issue`,
    title: `The schedule ${schedule} keeps failing`,
    body: compose({ before: [opening, "Its latest run:", latest], text: "" }),
  };
  await store.writes.once(issue.marker, issueWrite(github.client(repository), issue));
}
