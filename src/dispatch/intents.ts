import type { Familiar } from "../config/config.ts";
import type { ReactionTarget } from "../github/comments.ts";
import { branchAskedFor } from "../run/base.ts";
import type { Cancellation } from "../run/cancellation.ts";
import { type Handover, runIdOf } from "../run/request.ts";
import type { Task } from "../run/task.ts";
import { type Thread, threadKey } from "../run/thread.ts";
import type { ThreadTrigger } from "../run/trigger.ts";
import { type Address, type Command, mayMention, readMentions } from "./mentions.ts";

/**
 * What a person wants of a familiar. `source` names the comment, review or delivery that says so, and `spot` gets the 👀.
 * A command's `rootId` names the review thread to answer in.
 */
export type Intent = { familiar: Familiar; source: string; spot?: ReactionTarget } & (
  | { kind: "command"; command: Command; rootId?: number }
  /** `base` is a word that may be the name of a branch. With `isThanks`, it starts a run only as the answer to a question. */
  | { kind: "run"; task: Task; base?: string; handover?: Handover; isThanks?: boolean }
);

/** The same whenever that comment, review or delivery is seen again. */
export function idOf({ familiar, source }: Intent, thread: Thread): string {
  return runIdOf(`${threadKey(thread)} ${familiar.id} ${source}`);
}

/** What a trigger asks for, unless it is a review. */
export function intentsOf({ delivery, thread, event }: ThreadTrigger, familiars: Familiar[]): Intent[] {
  const baseInDescription = (familiar: Familiar) =>
    branchAskedFor(thread.body.split("\n").find((line) => mayMention(line, [familiar])) ?? "");
  // An issue that is opened with a label makes two deliveries, and the one that comes first starts the run.
  const handOver = (familiar: Familiar, handover: Handover): Intent => ({
    kind: "run",
    familiar,
    source: `delivery ${delivery}`,
    task: { kind: "fix_issue", words: "" },
    base: baseInDescription(familiar),
    handover,
  });

  switch (event.kind) {
    case "assigned":
    case "labeled": {
      if (!thread.isOpen || thread.kind !== "issue") return [];
      const handover: Handover = "login" in event ? "assigned" : `labeled ${event.label}`;
      return familiarsNamedBy(event, familiars).map((familiar) => handOver(familiar, handover));
    }
    case "opened": {
      const handedTo = [
        ...event.assignees.flatMap((login) => familiarsNamedBy({ login }, familiars)),
        ...event.labels.flatMap((label) => familiarsNamedBy({ label }, familiars)),
      ];
      return readMentions(thread.body, familiars).addresses.map(
        ({ familiar, command, asksForFix, asksForPlan }) => {
          const from = { familiar, source: "opened" };
          if (command) return { ...from, kind: "command", command };
          if (asksForPlan)
            return {
              ...from,
              kind: "run",
              task: { kind: "plan", words: thread.body },
              base: baseInDescription(familiar),
            };
          if (asksForFix || handedTo.includes(familiar)) return handOver(familiar, "opened");
          return { ...from, kind: "run", task: { kind: "respond_to_mention", words: thread.body } };
        },
      );
    }
    case "comment":
      return readMentions(event.body, familiars).addresses.map((address) => {
        const from = {
          familiar: address.familiar,
          source: `comment ${event.id}`,
          spot: { commentId: event.id },
        };
        if (address.command) return { ...from, kind: "command", command: address.command };
        return {
          ...from,
          kind: "run",
          task: commentTask(address, event.body, thread),
          base: thread.kind === "issue" ? branchAskedFor(event.body) : undefined,
          isThanks: address.isThanks,
        };
      });
    default:
      return [];
  }
}

/** The work that a trigger takes back. */
export function cancellationsOf(
  { moment, thread, event }: ThreadTrigger,
  familiars: Familiar[],
): Cancellation[] {
  if (event.kind === "closed") {
    return [{ moment, reason: `The ${thread.kind === "issue" ? "issue" : "pull request"} was closed.` }];
  }
  if (event.kind !== "unassigned" && event.kind !== "unlabeled") return [];
  const reason = event.kind === "unassigned" ? "The issue was unassigned." : "The issue's label was removed.";
  return familiarsNamedBy(event, familiars).map(({ id }) => ({
    moment,
    reason,
    familiar: id,
    task: "fix_issue",
  }));
}

function commentTask(
  { asksForFix, asksForReview, asksForPlan, hasDetails }: Address,
  words: string,
  thread: Thread,
): Task {
  if (asksForPlan) return { kind: "plan", words };
  if (asksForReview && thread.kind === "pull_request") return { kind: "review", words };
  if (!asksForFix) return { kind: "respond_to_mention", words };
  if (thread.kind === "pull_request") return { kind: "address_review_comment", words, comments: [] };
  return { kind: "fix_issue", words: hasDetails ? words : "" };
}

/** GitHub's logins and labels are the same in any letter case. */
function familiarsNamedBy(name: { login: string } | { label: string }, familiars: Familiar[]): Familiar[] {
  return familiars.filter(({ login, labels }) =>
    "login" in name
      ? login?.toLowerCase() === name.login.toLowerCase()
      : labels.some((label) => label.toLowerCase() === name.label.toLowerCase()),
  );
}
