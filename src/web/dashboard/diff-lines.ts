export type DiffLine = { kind: "heading" | "added" | "removed" | "context"; text: string };

/** Lines of a file's header that only repeat its `diff --git` line, or name blobs. */
const REDUNDANT_HEADER = /^(index|---|\+\+\+) /;

/**
 * Classifies the lines of a git diff for display. Every line of every hunk is kept.
 *
 * This does not use parse-diff, which trusts the line counts in hunk headers. Redacting a private key removes lines
 * from a stored diff, and parse-diff then drops changed lines of the following hunk.
 */
export function diffLines(diff: string): DiffLine[] {
  // Characters that would reorder or hide code are shown as their code points.
  const visible = diff.replace(/\p{Cf}/gu, (character) => `<U+${character.codePointAt(0)?.toString(16)}>`);
  const lines: DiffLine[] = [];
  let isInHeader = false;
  for (const text of visible.replace(/\n$/, "").split("\n")) {
    if (text.startsWith("diff ")) isInHeader = true;
    if (text.startsWith("@@")) isInHeader = false;
    if (!isInHeader) lines.push({ kind: kindInHunk(text), text });
    else if (!REDUNDANT_HEADER.test(text)) lines.push({ kind: "heading", text });
  }
  return lines;
}

function kindInHunk(line: string): DiffLine["kind"] {
  if (line.startsWith("@@")) return "heading";
  if (line.startsWith("+")) return "added";
  return line.startsWith("-") ? "removed" : "context";
}
