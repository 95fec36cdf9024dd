// The files of a checkout that a harness might load by itself, and that are hidden from it.

import { isManifest } from "../environment/setup-inputs.ts";
import { git } from "../git/git.ts";
import { changedPaths } from "../git/inspection.ts";
import { namesIn } from "../git/trees.ts";
import type { Driver } from "../harness/driver.ts";
import { untrustedInstructions } from "../harness/instructions.ts";

/** The harness's configuration that the start has, and the instructions and settings that the default branch does not vouch for. */
export type HarnessFiles = { tracked: string[]; untrusted: string[] };

/** These name programs only through git's configuration, which a fork cannot write. */
const GITS_OWN = /^\.git(attributes|ignore|modules)$/;
const SETTINGS_FILE = /\.(jsonc?|toml|ya?ml|ini|conf|cfg)$|\.config\.\w+$/;

/** A harness that was built with Bun runs what this file lists under `preload`. */
const BUN_SETTINGS = "bunfig.toml";

export async function findHarnessFiles(
  commits: { source: string; start: string; trusted: string; isFork?: boolean },
  driver: Pick<Driver, "hidden" | "hasUnknownSettings">,
): Promise<HarnessFiles> {
  const { source, start, trusted, isFork } = commits;
  const [tracked, instructions, names, changed] = await Promise.all([
    git(["ls-tree", "--name-only", start, "--", ...driver.hidden], { cwd: source }),
    untrustedInstructions(commits, driver.hidden),
    isFork ? namesIn(source, start) : [],
    isFork ? changedPaths(source, trusted, start) : [],
  ]);
  return {
    tracked: tracked.split("\n").filter(Boolean),
    untrusted: [...instructions, ...forkSettings(names, new Set(changed), driver)],
  };
}

/**
 * Which of the names at the top of a fork's commit to hide.
 * A harness's runtime reads dotfiles such as `.env` and `.tool-versions`, so those that the fork changed are hidden. An
 * unknown agent may read any settings, and even the default branch's can name a script that the fork changed.
 */
export function forkSettings(
  names: string[],
  changed: Set<string>,
  { hasUnknownSettings = false }: Pick<Driver, "hasUnknownSettings">,
): string[] {
  return names.filter((name) => {
    if (name === BUN_SETTINGS) return true;
    if (name.startsWith(".")) return !GITS_OWN.test(name) && (hasUnknownSettings || changed.has(name));
    return hasUnknownSettings && changed.has(name) && SETTINGS_FILE.test(name) && !isManifest(name);
  });
}
