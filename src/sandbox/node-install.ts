import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { z } from "zod";
import { shellWords } from "../text/plain.ts";
import type { Backend } from "./backend.ts";

/**
 * The Node that runs familiard, which every sandbox gets. Only these paths are mounted, since the folder around them
 * may be someone's home.
 */
export type NodeInstall = { program: string; libraries: string[]; npm?: string; corepack?: string };

const report = z.object({ sharedObjects: z.array(z.string()) });

export function findNode(): NodeInstall {
  const loaded = report.parse(process.report.getReport()).sharedObjects;
  const bundled = (name: string) =>
    [resolve(process.execPath, "../../lib/node_modules", name)].find((path) => existsSync(path));
  return {
    program: process.execPath,
    libraries: loaded.filter((path) => /^\/.*\.so(\.\d+)*$/.test(path)).map((path) => resolve(path)),
    npm: bundled("npm"),
    corepack: bundled("corepack"),
  };
}

/** A script that starts `command` with its own arguments, after the shell commands in `before`. */
export function launcher(command: string[], before = "") {
  return { bytes: Buffer.from(`#!/bin/sh\n${before}exec ${shellWords(command)} "$@"\n`), isExecutable: true };
}

/** corepack puts its shims beside itself, which is read-only. Of two `--install-directory` options, the later counts. */
const COREPACK_IN_PREFIX = `case $1 in enable | disable)
  action=$1 && shift && mkdir -p "$HOME/.local/bin"
  set -- "$action" --install-directory "$HOME/.local/bin" "$@"
esac
`;

/**
 * The files for a sandbox's `tools` folder: the relay, the supervisor, and launchers for `node`, `npm`, `npx` and `corepack`. The
 * argument `node` is the command that starts Node inside the sandbox, and the packages' paths are those inside it too.
 */
export function nodeTools(
  node: string[],
  { npm, corepack }: Pick<NodeInstall, "npm" | "corepack">,
): Backend["tools"] {
  return {
    "relay.cjs": readFileSync(new URL("./relay.cjs", import.meta.url), "utf8"),
    "supervisor.mjs": readFileSync(new URL("./supervisor.mjs", import.meta.url), "utf8"),
    "bin/node": launcher(node),
    ...(npm && {
      "bin/npm": launcher(["node", join(npm, "bin/npm-cli.js")]),
      "bin/npx": launcher(["node", join(npm, "bin/npx-cli.js")]),
    }),
    ...(corepack && {
      "bin/corepack": launcher(["node", join(corepack, "dist/corepack.js")], COREPACK_IN_PREFIX),
    }),
  };
}
