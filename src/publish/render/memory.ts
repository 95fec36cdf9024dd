import type { FinishedRun } from "../../run/run.ts";
import type { Memories } from "../../store/memories.ts";
import { repoNamespace } from "../../store/memory-records.ts";
import { codeBlock, firstThatFit, inlineCode } from "../../text/markdown.ts";
import { count } from "../../text/plain.ts";

/** Of the keys, and of the proposals' texts, so that the harness's own text keeps most of a comment. */
const ROOM = 12_000;

/** The texts of a run's waiting proposals, by id. Only the repository's own may be shown on its threads. */
export async function waitingTexts(
  { thread: { repo }, outcome }: FinishedRun,
  memories: Memories,
): Promise<Map<string, string>> {
  const ids = outcome.memory?.proposals.flatMap(({ pendingId }) => pendingId ?? []) ?? [];
  if (ids.length === 0) return new Map();
  const { entries } = await memories.read(repoNamespace(repo));
  return new Map(entries.filter(({ id }) => ids.includes(id)).map(({ id, text }) => [id, text]));
}

/** The status comment's paragraphs on what a run was given, and on what became of its proposals. */
export function describeMemory(
  { familiar, recalled, outcome }: FinishedRun,
  texts: Map<string, string>,
): string[] {
  const { proposals = [], deniedReads = [], notes = [] } = outcome.memory ?? {};
  const flag = `**Flagged:** the harness says that it read denied memory: ${deniedReads.map(inlineCode).join(", ")}.`;

  let room = ROOM;
  const verdicts = proposals.flatMap(({ verdict, pendingId }) => {
    if (!pendingId) return [verdict];
    const text = texts.get(pendingId);
    const block = text === undefined ? undefined : codeBlock(text);
    room -= block?.length ?? 0;
    const decide = `Comment \`@${familiar} approve ${pendingId}\` or \`@${familiar} reject ${pendingId}\`.`;
    if (block && room >= 0) return [`${verdict} ${decide}`, block];
    return [
      `${verdict} ${decide} To read it first: \`${block ? `@${familiar} memory` : `familiard memory show ${pendingId}`}\`.`,
    ];
  });

  const said = [...(deniedReads.length > 0 ? [flag] : []), ...verdicts, ...notes];
  return [...(said.length > 0 ? ["#### Memory", ...said] : []), ...describeRecalled(recalled)];
}

function describeRecalled(
  { keys, leftOut }: NonNullable<FinishedRun["recalled"]> = { keys: [], leftOut: 0 },
): string[] {
  if (keys.length === 0) return [];
  const listed = firstThatFit(
    keys.map((key) => `- ${inlineCode(key)}`),
    ROOM,
  );
  const unlisted = listed.length < keys.length ? [`- and ${keys.length - listed.length} more`] : [];
  const omission = leftOut > 0 ? `, with ${leftOut} left out for lack of room` : "";
  const summary = `Given ${count(keys.length, "memory", "memories")}${omission}`;
  return [`<details><summary>${summary}</summary>\n\n${[...listed, ...unlisted].join("\n")}\n\n</details>`];
}
