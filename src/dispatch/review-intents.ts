import type { Familiar } from "../config/config.ts";
import type { Review } from "../github/reviews.ts";
import type { Task } from "../run/task.ts";
import { describePlace } from "../run/thread.ts";
import type { Intent } from "./intents.ts";
import { namesAnyone, readMentions } from "./mentions.ts";

type Audience = {
  familiars: Familiar[];
  /** The familiar that opened the pull request. Remarks that name nobody are for it. */
  author?: Familiar;
  /** The handles in the review that name people. */
  people?: Set<string>;
  /** By the id of a review thread's first comment: the familiar that was last asked there. */
  askedIn?: Map<number, Familiar>;
  /** The review threads whose first comment is for a person. They stay that person's until a familiar is named there. */
  betweenPeople?: Set<number>;
};

/** What a review, or any part of one, asks of each familiar: all that is meant for it, as one request. */
export function reviewIntents(
  { summary, comments }: Review,
  source: string,
  { familiars, author, people = new Set(), askedIn, betweenPeople }: Audience,
): Intent[] {
  const read = (body: string, fallback: Familiar[]) => {
    const mentions = readMentions(body, familiars);
    const { addresses, isPleasantry } = mentions;
    const asked = addresses
      .filter(({ command, isThanks }) => !command && !isThanks)
      .map(({ familiar }) => familiar);
    const commands = addresses.flatMap(({ familiar, command }) =>
      command ? [{ kind: "command" as const, familiar, command }] : [],
    );
    const reviewers = addresses.filter(({ asksForReview }) => asksForReview).map(({ familiar }) => familiar);
    const planners = addresses.filter(({ asksForPlan }) => asksForPlan).map(({ familiar }) => familiar);
    return {
      commands,
      reviewers,
      planners,
      stopped: addresses.filter(({ asksToStop }) => asksToStop).map(({ familiar }) => familiar),
      asks: namesAnyone(mentions, people) || isPleasantry ? asked : fallback,
    };
  };

  const byDefault = author ? [author] : [];
  const named = read(summary?.body ?? "", []);
  const overall = read(summary?.body ?? "", summary?.approves ? [] : byDefault);
  // "@dex see my comments" makes the review's inline comments Dex's business, and nobody else's.
  const workers = named.asks.filter((familiar) => !named.reviewers.includes(familiar));
  const unnamedFor = (rootId: number) => {
    const earlier = askedIn?.get(rootId);
    if (workers.length > 0) return workers;
    if (!earlier && betweenPeople?.has(rootId)) return [];
    // Where nobody else would take them, they are notes for whoever is asked for a review.
    return earlier ? [earlier] : author ? [author] : named.asks;
  };
  const inline = comments.map((comment) => ({ comment, ...read(comment.body, unnamedFor(comment.rootId)) }));

  const commands = [
    ...overall.commands.map((command) => ({ ...command, source: `summary of ${source}` })),
    ...inline.flatMap(({ comment: { id, rootId }, commands }) =>
      commands.map((command) => ({ ...command, source: `command in comment ${id}`, rootId })),
    ),
  ];
  const runs = familiars.flatMap((familiar): Intent[] => {
    if (commands.some((each) => each.familiar === familiar && each.command.verb === "cancel")) return [];
    const words = overall.asks.includes(familiar) ? (summary?.body ?? "") : "";
    const remarks = inline.filter(({ asks }) => asks.includes(familiar));
    const own = remarks.map(({ comment }) => comment);
    if (words === "" && own.length === 0) return [];
    const isReview = [...(words ? [overall] : []), ...remarks].every(({ reviewers }) =>
      reviewers.includes(familiar),
    );
    const placed = own.map((comment) => `On ${describePlace(comment)}: ${comment.body}`);
    // Whoever asks for a plan must get no code.
    const isPlan = [overall, ...remarks].some(({ planners }) => planners.includes(familiar));
    const task: Task =
      isReview || isPlan
        ? { kind: isPlan ? "plan" : "review", words: [words, ...placed].filter(Boolean).join("\n\n") }
        : { kind: "address_review_comment", words, comments: own };
    // On a line of code, "abort here" is about that code.
    const isStop = comments.length === 0 && overall.stopped.includes(familiar);
    return [{ kind: "run", familiar, source, task, spot: { inlineId: own[0]?.id }, isStop }];
  });
  return [...commands, ...runs];
}
