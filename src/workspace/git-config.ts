// Puts what the host has fetched for a checkout into its sandbox, with the git configuration that finds it.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { redirection } from "../environment/git/addresses.ts";
import { linkedContentOf } from "../environment/git/dependencies.ts";
import { objectPath } from "../git/lfs-pointers.ts";
import { forEachLimited } from "../host/concurrency.ts";
import { linkFile, linkTree, makeReadableFolder } from "../host/link-tree.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { shellWords } from "../text/plain.ts";
import { submoduleHook } from "./scripts.ts";

const LINKS_AT_ONCE = 8;
/** What git is still writing. */
const UNFINISHED = /^tmp_|\.lock$/;

/** The mirror belongs to another user when root started familiard. */
const BASE_CONFIG = "[safe]\ndirectory = *\n";

export async function provideDependencies(
  sandbox: Sandbox,
  checkout: Parameters<typeof linkedContentOf>[0],
): Promise<void> {
  const [host, inside] = [join(sandbox.host.tools, "git"), join(sandbox.inside.tools, "git")];
  const linked = linkedContentOf(checkout);
  const { readable } = checkout.dependencies;
  const config = [BASE_CONFIG];

  const submodules = new Map(linked.flatMap(({ submodules }) => [...submodules]));
  for (const [commit, path] of submodules) await linkTree(path, join(host, "submodules", commit), UNFINISHED);
  if (submodules.size > 0) {
    const bytes = Buffer.from(submoduleHook(sandbox.inside.tools));
    await sandbox.write("tools", "git/post-index-change", { bytes, isExecutable: true });
    config.push("[fetch]\nrecurseSubmodules = false\n");
  }

  if (linked.some(({ hasLfs }) => hasLfs)) {
    const objects = new Map(linked.flatMap(({ lfsObjects }) => [...lfsObjects]));
    await forEachLimited([...objects], LINKS_AT_ONCE, ([oid, path]) =>
      linkFile(path, objectPath(join(host, "lfs"), { oid })),
    );
    // The real git-lfs looks for `lfs` next to each of a repository's alternates, so `git lfs pull` needs no network.
    await makeReadableFolder(join(host, "objects"));
    const program = readFileSync(new URL("./lfs-filter.mjs", import.meta.url), "utf8");
    const filter = await sandbox.write("tools", "git/lfs-filter.mjs", program);
    const command = `NODE_OPTIONS= ${shellWords([`${sandbox.inside.tools}/bin/node`, filter, join(inside, "lfs")])}`;
    const section = `[filter "lfs"]\nprocess = ${JSON.stringify(command)}\n`;
    await sandbox.write("tools", "git/lfs.config", section);
    config.push(section);
  }

  for (const { fullName, mirror, site } of readable) {
    await linkTree(mirror, join(host, "repos", `${fullName}.git`), UNFINISHED);
    config.push(redirection(fullName, join(inside, "repos", fullName), site));
  }
  // Otherwise git refuses such a path for a dependency's own submodules.
  if (readable.length > 0) config.push('[protocol "file"]\nallow = always\n');
  await sandbox.write("tools", "gitconfig", config.join(""));
}
