// Lays a past change's real tests, and all that decides how they run, over some work.

import { INLINE_TESTS } from "../evidence/hunks.ts";
import { changedPaths } from "../git/inspection.ts";
import { bundleOverlay } from "../git/overlay.ts";
import type { Quarantine } from "../git/quarantine.ts";
import { readFiles } from "../git/trees.ts";
import type { PastChange } from "./task.ts";
import { testFilesOf } from "./test-files.ts";

const MAY_HAVE_INLINE_TESTS = /\.(rs|[cm]?[jt]sx?)$/;
/** A block of them ends at a brace in the first column, unless what follows shows that to be in a string. */
const INLINE_BLOCK = new RegExp(
  String.raw`${INLINE_TESTS.source}[^]*?^\}\s*(?=$(?![^])|^(?:[a-z_]+[ !<(]|#\[|\/\/))`,
  "gm",
);

/**
 * Writes a bundle of the work and one more commit. `work` must be able to read the real change, and `commands` are those that
 * run the tests. `replaced` are the files of the work that this sets aside. With `hasOwnWay`, it edits no code that the real change does.
 */
export async function layTestsOver(work: Quarantine, change: PastChange, commands: string[], bundle: string) {
  const { cwd } = work;
  const { base, head, given } = change;
  const [ofChange, ofWork, isForTests] = await Promise.all([
    changedPaths(cwd, base, head),
    changedPaths(cwd, base, work.head),
    testFilesOf(cwd, change, commands),
  ]);
  const listed = new Set(given?.testPaths);
  const paths = [...new Set([...ofChange, ...ofWork])];
  const code = paths.filter(
    (path) => !isForTests(path) && MAY_HAVE_INLINE_TESTS.test(path) && !path.includes("\n"),
  );
  const [real, own] = await Promise.all([readFiles(cwd, head, code), readFiles(cwd, work.head, code)]);
  const files = new Map<string, string | undefined>();
  for (const path of paths) {
    const [realText = "", ownText] = [real.get(path), own.get(path)];
    if (isForTests(path) || (listed.has(path) && !INLINE_TESTS.test(realText))) files.set(path, undefined);
    else if (ownText !== undefined && withInlineTestsOf(realText, ownText) !== ownText)
      files.set(path, withInlineTestsOf(realText, ownText));
  }
  const replaced = ofWork.filter(isForTests);
  const hasOwnWay = !ofWork.some((path) => !isForTests(path) && ofChange.includes(path));
  return { commit: await bundleOverlay(work, head, files, bundle), replaced, hasOwnWay };
}

/** The code of `own`, with the tests that `real` has in the same file. */
export function withInlineTestsOf(real: string, own: string): string {
  const blocksOf = (text: string) =>
    (text.match(INLINE_BLOCK) ?? []).map((block) => `${block.trimEnd()}\n`).join("\n");
  if (blocksOf(real) === blocksOf(own)) return own;
  return [`${own.replace(INLINE_BLOCK, "").trimEnd()}\n`, blocksOf(real)].filter(Boolean).join("\n");
}

/** Writes a bundle with the whole of the real change, as one commit on its base. */
export async function bundleRealChange(
  atBase: Quarantine,
  { base, head }: PastChange,
  bundle: string,
): Promise<void> {
  const paths = await changedPaths(atBase.cwd, base, head);
  await bundleOverlay(atBase, head, new Map(paths.map((path) => [path, undefined])), bundle);
}
