// Reads what a change does to each file.

import { isUtf8 } from "node:buffer";
import { git } from "../git/git.ts";
import { readObjects } from "../git/trees.ts";
import type { ChangedFile, Range } from "./hunks.ts";

/** Past one of these, a file can only be undone whole. */
const LIMITS = { files: 1000, bytes: 1024 * 1024, totalBytes: 32 * 1024 * 1024 };

/** `ids` are those of its blob before and after. One is missing where the file is. */
type Entry = { path: string; ids: (string | undefined)[]; isPlain: boolean };

export async function readChangedFiles(cwd: string, base: string, head: string): Promise<ChangedFile[]> {
  const raw = await git(["diff-tree", "-r", "-z", "--ignore-submodules=none", base, head], { cwd });
  const entries = Array.from(
    raw.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w+\0([^\0]+)\0/g),
    (match): Entry => ({
      path: match[5] ?? "",
      ids: match.slice(3, 5).map((id) => (/^0+$/.test(id) ? undefined : id)),
      isPlain: match.slice(1, 3).every((mode) => /^(100|000)/.test(mode)),
    }),
  );
  const small = await withinLimits(cwd, entries.filter(({ isPlain }) => isPlain).slice(0, LIMITS.files));
  const ids = idsOf(small);
  const [contents, ranges] = await Promise.all([readObjects(cwd, ids), rangesOf(small, cwd, base, head)]);
  const texts = new Map(ids.map((id, index) => [id, contents[index]]));

  return entries.map(({ path, ids }) => {
    const own = ranges.get(ids.join());
    const isText = own && ids.every((id) => !id || isUtf8(texts.get(id) ?? Buffer.of(0xff)));
    const [before, after] = ids.map((id) => id && ((isText && texts.get(id)?.toString()) || ""));
    return { path, before, after, ranges: isText ? own : undefined };
  });
}

function idsOf(entries: Entry[]): string[] {
  return entries.flatMap(({ ids }) => ids.filter((id) => id !== undefined));
}

async function withinLimits(cwd: string, entries: Entry[]): Promise<Entry[]> {
  const ids = idsOf(entries);
  const listing = await git(["cat-file", "--batch-check=%(objectsize)"], {
    cwd,
    input: ids.map((id) => `${id}\n`).join(""),
  });
  const sizes = new Map(listing.split("\n").map((size, index) => [ids[index], Number(size)]));
  let total = 0;
  return entries.filter((entry) => {
    const size = Math.max(...idsOf([entry]).map((id) => sizes.get(id) ?? 0));
    if (size <= LIMITS.bytes) total += size;
    return size <= LIMITS.bytes && total <= LIMITS.totalBytes;
  });
}

/** By the ids of the two blobs, which need no unquoting as paths would. A binary file has none. */
async function rangesOf(
  entries: Entry[],
  cwd: string,
  base: string,
  head: string,
): Promise<Map<string, Range[]>> {
  const ranges = new Map<string, Range[]>();
  if (entries.length === 0) return ranges;
  const paths = entries.map(({ path }) => `:(literal)${path}`);
  const patch = await git(
    ["diff-tree", "-r", "-U0", "--histogram", "--full-index", base, head, "--", ...paths],
    { cwd },
  );

  let key = "";
  for (const line of patch.split("\n")) {
    const ids = /^index (\w+)\.\.(\w+)/.exec(line)?.slice(1);
    if (ids) key = ids.map((id) => id.replace(/^0+$/, "")).join();
    if (ids) ranges.set(key, []);
    if (line.startsWith("Binary files ")) ranges.delete(key);

    const [, oldFrom, oldLength, from, length] =
      /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/.exec(line) ?? [];
    if (!oldFrom || !from) continue;
    const [[oldStart, oldEnd], [start, end]] = [spanOf(oldFrom, oldLength), spanOf(from, length)];
    ranges.get(key)?.push({ start, end, oldStart, oldEnd });
  }
  return ranges;
}

/** git counts from 1, and for no lines gives the one before. */
function spanOf(from: string, length = "1"): [number, number] {
  const start = Number(from) - (length === "0" ? 0 : 1);
  return [start, start + Number(length)];
}
