import type { RunInputs } from "../../run/inputs.ts";
import type { EndedRun } from "../../run/run.ts";
import { codeBlock, firstThatFit, inlineCode } from "../../text/markdown.ts";
import { count } from "../../text/plain.ts";

/** The characters that the list of keys may take, and the proposals' texts too. The harness's text gets the rest of a comment. */
const ROOM = 12_000;

/** `replaces` is the approved text of the same key. */
export type ProposedText = { text: string; replaces?: string };

/** The status comment's paragraphs on what a run was given, and on what became of its proposals. */
export function describeMemory(
  { familiar, inputs, outcome }: EndedRun,
  texts: Map<string, ProposedText>,
): string[] {
  const { proposals = [], deniedReads = [], notes = [] } = outcome.memory ?? {};
  const flag = `**Flagged:** the harness says that it read denied memory: ${deniedReads.map(inlineCode).join(", ")}.`;

  let room = ROOM;
  const verdicts = proposals.flatMap(({ verdict, pendingId }) => {
    if (!pendingId) return [verdict];
    const { text, replaces } = texts.get(pendingId) ?? {};
    const erased = replaces ? `\n\nApproving it erases this:\n\n${codeBlock(replaces)}` : "";
    const block = text === undefined ? undefined : codeBlock(text) + erased;
    room -= block?.length ?? 0;
    const decide = `Comment \`@${familiar} approve ${pendingId}\` or \`@${familiar} reject ${pendingId}\`.`;
    if (block && room >= 0) return [`${verdict} ${decide}`, block];
    return [
      `${verdict} ${decide} To read it first: \`${block ? `@${familiar} memory` : `familiard memory show ${pendingId}`}\`.`,
    ];
  });

  const said = [...(deniedReads.length > 0 ? [flag] : []), ...verdicts, ...notes];
  return [...(said.length > 0 ? ["#### Memory", ...said] : []), ...describeRecalled(inputs?.recalled)];
}

function describeRecalled(
  { keys, leftOut, stale = [] }: NonNullable<RunInputs["recalled"]> = { keys: [], leftOut: 0 },
): string[] {
  if (keys.length === 0) return [];
  const listed = firstThatFit(
    keys.map((key) => `- ${inlineCode(key)}${stale.includes(key) ? " (stale)" : ""}`),
    ROOM,
  );
  const unlisted = listed.length < keys.length ? [`- and ${keys.length - listed.length} more`] : [];
  const omission = leftOut > 0 ? `, with ${leftOut} left out for lack of room` : "";
  const summary = `Given ${count(keys.length, "memory", "memories")}${stale.length > 0 ? ` (${stale.length} stale)` : ""}${omission}`;
  return [`<details><summary>${summary}</summary>\n\n${[...listed, ...unlisted].join("\n")}\n\n</details>`];
}
