// Makes the view of unpushed work from which a maintainer decides whether to release it.

import { git } from "../git/git.ts";
import { changedPaths } from "../git/inspection.ts";
import type { KeptChange } from "../run/publish-result.ts";
import { type FileDiff, fitFiles, splitDiff } from "../text/diff.ts";
import type { Redact } from "../text/redactor.ts";

const MAX_DIFF_BYTES = 32 * 1024 * 1024;
const MAX_FILES = 1000;
const MAX_LOG_BYTES = 100_000;

/** In characters. The files that caused a hold have their own room, so that no other file can crowd them out. */
const ROOM = { causes: 1_000_000, longestCause: 250_000, others: 500_000 };

/** `touched` are the paths that any of the commits changes, and `causes` those of them that caused a hold. */
type Work = { cwd: string; from: string; head: string; touched: string[]; causes: string[] };

export async function describeKept(
  { cwd, from, head, touched, causes }: Work,
  redact: Redact,
): Promise<Pick<KeptChange, "causes" | "others" | "isCut" | "log">> {
  const diff = async (options: string[], magic: string) => {
    const args = ["diff", ...options, from, head, "--", ...causes.map((path) => `:(${magic})${path}`)];
    const text = await git(args, { cwd, keepsFinalNewline: true, maxOutput: MAX_DIFF_BYTES });
    const files = splitDiff(text);
    return {
      files: files.slice(0, MAX_FILES),
      isCut: files.length > MAX_FILES || Buffer.byteLength(text) >= MAX_DIFF_BYTES,
    };
  };
  const [ofCauses, ofOthers, changed, log] = await Promise.all([
    // With --text, a NUL byte cannot make a file of instructions unreadable.
    causes.length > 0 ? diff(["--text", "--no-renames"], "literal") : { files: [], isCut: false },
    diff([], "exclude,literal"),
    changedPaths(cwd, from, head).then((paths) => new Set(paths)),
    git(["log", "--first-parent", "--reverse", "--format=%h:%w(0,1,2)%B", `${from}..${head}`], {
      cwd,
      maxOutput: MAX_LOG_BYTES,
    }),
  ]);

  // These are in no diff, but would be in the history.
  const undone = touched.filter((path) => !changed.has(path));
  const undoneAmong = (isCause: boolean) =>
    undone
      .filter((path) => causes.includes(path) === isCause)
      .slice(0, MAX_FILES)
      .map((path) => ({ path, text: "" }));
  const redacted = (files: FileDiff[]) =>
    files.map((file) => ({ ...file, path: redact(file.path), text: redact(file.text) }));
  return {
    causes: redacted([...fitFiles(ofCauses.files, ROOM.causes, ROOM.longestCause), ...undoneAmong(true)]),
    others: redacted([...fitFiles(ofOthers.files, ROOM.others), ...undoneAmong(false)]),
    isCut: ofCauses.isCut || ofOthers.isCut || undone.length > MAX_FILES,
    log: Buffer.byteLength(log) < MAX_LOG_BYTES - 1 ? log : `${log}\n[The rest is too long to show.]`,
  };
}
