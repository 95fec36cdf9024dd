// Which branch a request names. `slow/bases` has the runs.

import { expect, test } from "vitest";
import { branchAskedFor, namesBranch } from "../src/run/base.ts";
import { request } from "./support/runs.ts";

test.each([
  ["@cody fix this on release/1.x", "release/1.x"],
  ["@cody fix this on `v1.2`.\r\n", "v1.2"],
  ["@cody fix this on the branch next!", "next"],
  ["@cody fix this on release/1.x and tell me", undefined],
  ["@cody fix the button", undefined],
  ["@cody fix this\n\n> It does not happen on release-1", undefined],
  ["@cody backport this to `release/1.x` too, please", "release/1.x"],
  [`@cody backport this to release/1.x. ${"It matters. ".repeat(40)}`, "release/1.x"],
  ["Thanks! @cody, could you please backport it to the release/1.x branch?", "release/1.x"],
  ["@cody fix this. Do not backport it to release/1.x.", undefined],
  ["@cody fix this, and we will backport it to release/1.x later", undefined],
  ["@cody fix this, but not on release/1.x", undefined],
  ["@cody fix this. Don't do it on release/1.x.", undefined],
  ["@cody fix the crash when the name is not set on release/1.x", "release/1.x"],
  ["No, leave release-1 alone. Do it on main", "main"],
])("%j may name the branch %j", (words, branch) => expect(branchAskedFor(words)).toBe(branch));

test.each([
  ["Backport it to `release-1`, please", true],
  ["See origin/release-1.", true],
  ["It broke in release-1.2 and release-10", false],
  ["See old/release-1", false],
  ["You asked this.\n\n> Tabs? I also looked at release-1\n\nTabs", false],
])("%j names release-1: %s", (words, isNamed) => {
  expect(namesBranch(request({ task: { kind: "fix_issue", words } }), { base: null }, "release-1")).toBe(
    isNamed,
  );
});
