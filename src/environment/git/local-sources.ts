// The sources of `familiard run`: what the person's own checkout has. Nothing is fetched from a network.

import { createReadStream, existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { join } from "node:path";
import { fetchCommit } from "../../git/fetch-commit.ts";
import type { Download } from "../../git/lfs-client.ts";
import { objectPath } from "../../git/lfs-pointers.ts";
import { lfsFolderOf } from "../../git/local-repository.ts";
import type { Source, Sources } from "./sources.ts";

export function localSources(root: string): Sources {
  return { own: checkoutAt(root), readable: [], notes: [], key: "local" };
}

function checkoutAt(root: string): Source {
  return {
    id: root,
    fetchCommit: (cwd, commit, signal) => fetchCommit(commit, { path: root }, { cwd, signal }),

    async *downloads(objects) {
      const folder = await lfsFolderOf(root);
      const downloadOf = (path: string): Download =>
        existsSync(path)
          ? { open: async () => createReadStream(path) }
          : { problem: "your checkout lacks the object. Run `git lfs fetch`" };
      yield objects.map((object) => [object, downloadOf(objectPath(folder, object))]);
    },

    async locate({ path }) {
      const folder = join(await realpath(root), path);
      // A link in its place could lead to any repository on this machine.
      const isThere = existsSync(join(folder, ".git")) && (await realpath(folder)) === folder;
      return isThere
        ? checkoutAt(folder)
        : { refusal: "your checkout lacks it. Run `git submodule update --init --recursive`" };
    },
  };
}
