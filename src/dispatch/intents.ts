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
  /** It does not say what is wanted, so `text` says how to ask. */
  | { kind: "hint"; text: string }
  /** `base` is a word that may be the name of a branch. With `isThanks` or `isStop`, it starts a run only as the answer to a question. */
  | { kind: "run"; task: Task; base?: string; handover?: Handover; isThanks?: boolean; isStop?: boolean }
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

  const askedIn = (text: string, place: Pick<Intent, "source" | "spot">) =>
    readMentions(text, familiars).addresses.map((address): Intent => {
      const from = { ...place, familiar: address.familiar };
      if (address.command) return { ...from, kind: "command", command: address.command };
      return {
        ...from,
        kind: "run",
        task: commentTask(address, text, thread),
        base: thread.kind === "issue" || !thread.isOpen ? branchAskedFor(text) : undefined,
        isThanks: address.isThanks,
        // A description that says "stop" has nothing to stop yet.
        isStop:
          event.kind === "comment" &&
          address.asksToStop &&
          !(address.asksForFix || address.asksForPlan || address.asksForReview),
      };
    });

  switch (event.kind) {
    case "assigned":
    case "labeled": {
      const handover: Handover = "login" in event ? "assigned" : `labeled ${event.label}`;
      return familiarsNamedBy(event, familiars).map((familiar) =>
        thread.isOpen && thread.kind === "issue"
          ? handOver(familiar, handover)
          : { kind: "hint", familiar, source: "how to ask", text: howToAsk(familiar, thread) },
      );
    }
    case "review_requested":
      return familiarsNamedBy(event, familiars).map((familiar) => ({
        kind: "run",
        familiar,
        source: `delivery ${delivery}`,
        task: { kind: "review", words: "" },
      }));
    case "edited": {
      const addressedIn = (text: string) =>
        readMentions(text, familiars).addresses.flatMap(({ familiar, isThanks }) =>
          isThanks ? [] : familiar,
        );
      const before = addressedIn(event.before);
      return addressedIn(event.body)
        .filter((familiar) => !before.includes(familiar))
        .map((familiar) => ({
          kind: "hint",
          familiar,
          source: `edit of ${event.id ?? "the description"}`,
          text: `an edit starts nothing. To ask ${familiar.displayName}, mention it in a new comment.`,
        }));
    }
    case "opened": {
      if (thread.kind === "pull_request") return askedIn(thread.body, { source: "opened" });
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
      return askedIn(event.body, { source: `comment ${event.id}`, spot: { commentId: event.id } });
    default:
      return [];
  }
}

/** The work that a trigger takes back. */
export function cancellationsOf(
  { moment, thread, event }: ThreadTrigger,
  familiars: Familiar[],
): Cancellation[] {
  if (event.kind === "closed" || event.kind === "deleted" || event.kind === "transferred")
    return [{ moment, reason: `The ${thread.kind.replace("_", " ")} was ${event.kind}.` }];
  if (event.kind === "review_request_removed")
    return familiarsNamedBy(event, familiars).map(({ id }) => ({
      moment,
      reason: "The request for a review was removed.",
      familiar: id,
      task: "review",
    }));
  if (event.kind !== "unassigned" && event.kind !== "unlabeled") return [];
  const reason = event.kind === "unassigned" ? "The issue was unassigned." : "The issue's label was removed.";
  return familiarsNamedBy(event, familiars).map(({ id }) => ({
    moment,
    reason,
    familiar: id,
    task: "fix_issue",
  }));
}

function howToAsk({ id, displayName }: Familiar, { kind }: Thread): string {
  return kind === "issue"
    ? `this issue is closed, so ${displayName} has not started. To have it fixed anyway, comment \`@${id} fix this\`.`
    : `to have ${displayName} work on this pull request, comment \`@${id} review\`, or \`@${id} fix\` and what to change.`;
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
