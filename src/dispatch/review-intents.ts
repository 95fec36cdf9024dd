import type { Familiar } from "../config/config.ts";
import type { Review } from "../github/reviews.ts";
import type { Intent } from "./intents.ts";
import { readMentions } from "./mentions.ts";

type Audience = {
  familiars: Familiar[];
  /** The familiar that opened the pull request. Remarks that name nobody are for it. */
  author?: Familiar;
};

/** What a review, or any part of one, asks of each familiar: all that is meant for it, as one request. */
export function reviewIntents(
  { summary, comments }: Review,
  source: string,
  { familiars, author }: Audience,
): Intent[] {
  const read = (body: string, fallback: Familiar[]) => {
    const { addresses, mentionsAnyone, isPleasantry } = readMentions(body, familiars);
    const named = (isCancel: boolean) =>
      addresses.filter(({ says }) => (says === "cancel") === isCancel).map(({ familiar }) => familiar);
    return { cancels: named(true), asks: mentionsAnyone || isPleasantry ? named(false) : fallback };
  };

  const byDefault = author ? [author] : [];
  const namedInSummary = read(summary?.body ?? "", []).asks;
  const overall = read(summary?.body ?? "", summary?.approves ? [] : byDefault);
  // "@cody see my comments" makes the review's inline comments its business too.
  const inline = comments.map((comment) => ({
    comment,
    ...read(comment.body, [...byDefault, ...namedInSummary]),
  }));

  return familiars.flatMap((familiar): Intent[] => {
    if ([overall, ...inline].some(({ cancels }) => cancels.includes(familiar)))
      return [{ kind: "cancel", familiar, source }];

    const words = overall.asks.includes(familiar) ? (summary?.body ?? "") : "";
    const own = inline.filter(({ asks }) => asks.includes(familiar)).map(({ comment }) => comment);
    if (words === "" && own.length === 0) return [];
    return [
      { kind: "run", familiar, source, task: { kind: "address_review_comment", words, comments: own } },
    ];
  });
}
