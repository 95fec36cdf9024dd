// Lays a past change's real tests, and all that decides how they run, over some work.

import { setupInputTest } from "../environment/setup-inputs.ts";
import { kindOf } from "../evidence/file-kinds.ts";
import { INLINE_TESTS } from "../evidence/hunks.ts";
import { changedPaths } from "../git/inspection.ts";
import { bundleOverlay } from "../git/overlay.ts";
import type { Quarantine } from "../git/quarantine.ts";
import { readFiles } from "../git/trees.ts";
import { pathMatcher } from "../text/path-patterns.ts";
import type { PastChange } from "./task.ts";

/** What a test runner or its interpreter loads unasked, or in place of itself. */
const isLoadedUnasked = pathMatcher(
  `.* *.config.* tsconfig*.json node_modules sitecustomize.py usercustomize.py *.pth *.egg-info *.dist-info
  /pytest /pytest.py /_pytest /unittest /unittest.py /pluggy.py /tox.py /coverage.py GNUmakefile makefile gradlew mvnw`.split(
    /\s+/,
  ),
);

const MAY_HAVE_INLINE_TESTS = /\.(rs|[cm]?[jt]sx?)$/;
/** A block of them ends at a brace in the first column, unless what follows shows that to be in a string. */
const INLINE_BLOCK = new RegExp(
  String.raw`${INLINE_TESTS.source}[^]*?^\}\s*(?=$(?![^])|^(?:[a-z_]+[ !<(]|#\[|\/\/))`,
  "gm",
);

/**
 * Writes a bundle of the work and one more commit, which it returns. `work` must be able to read the real change. `commands` are
 * those that run the tests.
 */
export async function layTestsOver(
  work: Quarantine,
  { base, head, given }: PastChange,
  commands: string[],
  bundle: string,
): Promise<string> {
  const { cwd } = work;
  const [ofChange, ofWork] = await Promise.all([
    changedPaths(cwd, base, head),
    changedPaths(cwd, base, work.head),
  ]);
  const isNamedByCommand = setupInputTest({ setup: commands, inputs: [] });
  const [changed, listed] = [new Set(ofChange), new Set(given?.testPaths)];
  const isForTests = (path: string) =>
    ["test", "configuration"].includes(kindOf(path)) ||
    // What the real change edits is the task, whatever its name.
    (!changed.has(path) && (isLoadedUnasked(path) || isNamedByCommand(path)));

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
  return bundleOverlay(work, head, files, bundle);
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
