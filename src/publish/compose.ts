import { LIMITS } from "../github/limits.ts";
import { fitMarkdown } from "../text/markdown.ts";

export const PARTIAL_NOTE = "The harness says that it did only part of the task.";

/** For the hidden marker, and the blank lines between the parts. */
const RESERVE = 200;

const LEAST_ROOM = 1000;

type Paragraph = string | false | undefined;

/** A body for GitHub: our own paragraphs, and between them as much of the harness's text as fits. */
export function compose({
  before = [],
  text,
  after = [],
}: {
  before?: Paragraph[];
  text: string;
  after?: Paragraph[];
}): string {
  const join = (paragraphs: Paragraph[]) => paragraphs.filter(Boolean).join("\n\n");
  const limit = LIMITS.body - RESERVE;
  const room = Math.max(limit - join([...before, ...after]).length, LEAST_ROOM);
  const body = join([...before, fitMarkdown(text.trimEnd(), room), ...after]);
  return body.length > limit + RESERVE / 2 ? fitMarkdown(body, limit) : body;
}
