// Reads the output of `git diff` for display. parse-diff is not used, because it trusts the line counts in hunk headers:
// redacting a private key removes lines, and it would then drop changed lines of the following hunk.

/** One file's part of a diff. `omittedLines` counts those that were cut from its end. */
export type FileDiff = { path: string; text: string; omittedLines?: number };

/** `number` is the line's number in the new file or, for a removed line, in the old one. */
export type DiffLine = { kind: "heading" | "added" | "removed" | "context"; text: string; number?: number };

const FILE_START = "diff --git ";
const LONGEST_FILE = 100_000;

/** A line of a hunk starts with a mark of its own, so no file's content can pass for the start of another. */
export function splitDiff(diff: string): FileDiff[] {
  const parts = `\n${diff.replace(/\n$/, "")}`.split(`\n${FILE_START}`).slice(1);
  return parts.map((part) => {
    const [names = "", ...lines] = part.split("\n", 6);
    // Unless the file is renamed, the line has the same name twice.
    const renamed = lines.find((line) => line.startsWith("rename to "))?.slice("rename to ".length);
    const path = renamed ?? names.slice((names.length + 1) / 2).replace(/^("?)b\//, "$1");
    return { path, text: part.slice(names.length + 1) };
  });
}

/** Cuts files at whole lines, so that together they have about `room` characters. Each keeps its header. */
export function fitFiles(files: FileDiff[], room: number, longest = LONGEST_FILE): FileDiff[] {
  let left = room;
  return files.map((file) => {
    const headerEnd = file.text.indexOf("\n@@");
    const end = Math.max(file.text.lastIndexOf("\n", Math.min(left, longest)), headerEnd);
    const isWhole = headerEnd === -1 || file.text.length <= Math.min(left, longest);
    left -= isWhole ? file.text.length : end;
    if (isWhole) return file;
    return {
      ...file,
      text: file.text.slice(0, end),
      omittedLines: file.text.slice(end + 1).split("\n").length,
    };
  });
}

/** Every line of every hunk, and those of the header that say what happened to the file. */
export function linesOf({ text: diff }: FileDiff): DiffLine[] {
  let next: { removed: number; added: number } | undefined;
  return diff.split("\n").flatMap((text): DiffLine | DiffLine[] => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(text);
    if (hunk) next = { removed: Number(hunk[1]), added: Number(hunk[2]) };
    if (!next && /^(index |--- |\+\+\+ |$)/.test(text)) return [];
    if (hunk || !next || text.startsWith("\\")) return { kind: "heading", text };
    if (text.startsWith("-")) return { kind: "removed", text, number: next.removed++ };
    if (!text.startsWith("+")) next.removed += 1;
    return { kind: text.startsWith("+") ? "added" : "context", text, number: next.added++ };
  });
}

/**
 * Redacts only what a change removes or leaves as it is. This is for a change that adds no secret: the redactor also hides what only
 * looks like one, and drops invisible characters, so a harness could use it to hide lines from whoever releases them.
 */
export function redactOldLines(diff: string, redact: (text: string) => string): string {
  const groups: { isOld: boolean; lines: string[] }[] = [];
  for (const line of diff.split("\n")) {
    const isOld = /^( |-|@@)/.test(line);
    const group = groups.at(-1);
    if (group?.isOld === isOld) group.lines.push(line);
    else groups.push({ isOld, lines: [line] });
  }
  return groups.map(({ isOld, lines }) => (isOld ? redact(lines.join("\n")) : lines.join("\n"))).join("\n");
}
