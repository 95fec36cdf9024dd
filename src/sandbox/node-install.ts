import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { z } from "zod";
import { shellWords } from "../text/plain.ts";
import type { Backend } from "./backend.ts";

/**
 * The Node that runs familiard, which every sandbox gets. Only these paths are mounted, since the folder around them
 * may be someone's home.
 */
export type NodeInstall = { program: string; libraries: string[]; npm?: string };

const report = z.object({ sharedObjects: z.array(z.string()) });

export function findNode(): NodeInstall {
  const loaded = report.parse(process.report.getReport()).sharedObjects;
  const npm = resolve(process.execPath, "../../lib/node_modules/npm");
  return {
    program: process.execPath,
    libraries: loaded.filter((path) => /^\/.*\.so(\.\d+)*$/.test(path)).map((path) => resolve(path)),
    npm: existsSync(npm) ? npm : undefined,
  };
}

/**
 * The files for a sandbox's `tools` folder: the relay, and launchers for `node`, `npm` and `npx`. The argument `node`
 * is the command that starts Node inside the sandbox.
 */
export function nodeTools(node: string[], npm: string | undefined): Backend["tools"] {
  const launcher = (...command: string[]) => ({
    bytes: Buffer.from(`#!/bin/sh\nexec ${shellWords(command)} "$@"\n`),
    isExecutable: true,
  });
  return {
    "relay.mjs": readFileSync(new URL("./relay.mjs", import.meta.url), "utf8"),
    "supervisor.mjs": readFileSync(new URL("./supervisor.mjs", import.meta.url), "utf8"),
    "bin/node": launcher(...node),
    ...(npm && {
      "bin/npm": launcher("node", join(npm, "bin/npm-cli.js")),
      "bin/npx": launcher("node", join(npm, "bin/npx-cli.js")),
    }),
  };
}
