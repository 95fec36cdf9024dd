// What a toolchain needs in the sandbox's `tools` folder.

import type { Toolchain } from "../config/schema.ts";
import type { Backend } from "./backend.ts";
import { launcher } from "./node-install.ts";

/** pyenv rewrites its shims after each `pip install`, and fails the install when they are read-only. */
const PYENV_HOOK = "pyenv-rehash() { :; }\nexport -f pyenv-rehash\n";

/** `folder` is the path of `tools` inside the sandbox. */
export function toolchainFiles(
  toolchain: Toolchain | undefined,
  folder: string,
): { files: Backend["tools"]; env: Record<string, string> } {
  const launchers = Object.entries(toolchain?.programs ?? {}).map(
    ([name, path]) => [`bin/${name}`, launcher([path])] as const,
  );
  const files = Object.fromEntries(launchers);
  if (!toolchain?.path.some((path) => path.endsWith("/shims"))) return { files, env: {} };
  return {
    files: { ...files, "pyenv.d/exec/no-rehash.bash": PYENV_HOOK },
    env: { PYENV_HOOK_PATH: `${folder}/pyenv.d` },
  };
}
