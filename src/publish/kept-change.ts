// Makes the view of unpushed work from which a maintainer decides whether to release it.

import { git } from "../git/git.ts";
import type { Quarantine } from "../git/quarantine.ts";
import type { KeptChange } from "../run/publish-result.ts";
import { type FileDiff, fitFiles, splitDiff } from "../text/diff.ts";
import type { Redact } from "../text/redactor.ts";

const MAX_DIFF_BYTES = 32 * 1024 * 1024;
const MAX_FILES = 1000;

/** In characters. The files that caused a hold have their own room, so that no other file can crowd them out. */
const ROOM = { causes: 1_000_000, longestCause: 250_000, others: 500_000 };

type Options = { from: string; paths: string[]; redact: Redact };

export async function diffsOfKept(
  { cwd, head }: Pick<Quarantine, "cwd" | "head">,
  { from, paths, redact }: Options,
): Promise<Pick<KeptChange, "causes" | "others" | "isCut">> {
  const diff = async (options: string[], pathspecs: string[]) => {
    const text = await git(["diff", ...options, from, head, "--", ...pathspecs], {
      cwd,
      keepsFinalNewline: true,
      maxOutput: MAX_DIFF_BYTES,
    });
    const files = splitDiff(text);
    return {
      files: files.slice(0, MAX_FILES),
      isCut: files.length > MAX_FILES || Buffer.byteLength(text) >= MAX_DIFF_BYTES - 4,
    };
  };
  // With --text, a NUL byte cannot make a file of instructions unreadable.
  const causes =
    paths.length > 0
      ? await diff(
          ["--text", "--no-renames"],
          paths.map((path) => `:(literal)${path}`),
        )
      : undefined;
  const others = await diff(
    [],
    paths.map((path) => `:(exclude,literal)${path}`),
  );

  const shown = new Set(causes?.files.map(({ path }) => path));
  // git quotes a name that has a control character, a quote or a backslash.
  const isUndone = (path: string) => !causes?.isCut && !shown.has(path) && !/[\p{Cc}"\\]/u.test(path);
  const undone = paths.filter(isUndone).map((path) => ({ path, text: "" }));
  const redacted = (files: FileDiff[]) =>
    files.map((file) => ({ ...file, path: redact(file.path), text: redact(file.text) }));
  return {
    causes: redacted([...fitFiles(causes?.files ?? [], ROOM.causes, ROOM.longestCause), ...undone]),
    others: redacted(fitFiles(others.files, ROOM.others)),
    isCut: others.isCut || causes?.isCut === true,
  };
}
