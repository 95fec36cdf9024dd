import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import type { SandboxSettings, Toolchain } from "../config/schema.ts";
import { scratchFolder } from "../host/folders.ts";
import type { Backend } from "./backend.ts";
import { bubblewrap } from "./bubblewrap.ts";
import { container } from "./container.ts";
import { findNode } from "./node-install.ts";
import { none } from "./none.ts";
import { openSandbox } from "./sandbox.ts";

const BACKENDS = { bubblewrap, container, none };

const NAMESPACES_REFUSED = /namespace|uid map|not permitted|permission denied/i;

const NAMESPACE_ADVICE = `bubblewrap needs unprivileged user namespaces.
  Ubuntu 24.04: allow them for bwrap in an AppArmor profile, or run sysctl kernel.apparmor_restrict_unprivileged_userns=0
  A container: start it as a user other than root, with the security options of compose.yaml (see docs/install-compose.md)`;

/** Long enough to pull an image. */
const PROBE_TIMEOUT_MS = 10 * 60_000;

/**
 * Creates the configured backend, and checks that Node and git run in it, with each toolchain too. If they do not, it
 * throws: it never falls back to another backend.
 */
export async function startBackend(
  settings: SandboxSettings,
  scratch: string,
  toolchains: Record<string, Toolchain> = {},
): Promise<Backend> {
  const backend = await BACKENDS[settings.backend](settings, findNode());
  await using folder = await scratchFolder(scratch);
  const source = join(folder.path, "source");
  await mkdir(source);

  const probe = async (what: string, toolchain?: Toolchain) => {
    await using sandbox = await openSandbox({
      backend,
      root: join(folder.path, "sandbox"),
      source,
      toolchain,
    });
    const { code, output } = await sandbox.run({
      command: [
        "/bin/sh",
        "-c",
        '"$0/bin/node" --version >/dev/null && git --version >/dev/null',
        sandbox.inside.tools,
      ],
      deadline: Date.now() + PROBE_TIMEOUT_MS,
    });
    if (code === 0) return;
    const isRefused = settings.backend === "bubblewrap" && NAMESPACES_REFUSED.test(output);
    throw new Error(
      `${what} does not start: ${output.trim()}\n${isRefused ? NAMESPACE_ADVICE : "It needs git and a shell."}`,
    );
  };
  await probe("The sandbox");
  for (const [name, toolchain] of Object.entries(toolchains))
    await probe(`The environment ${name}`, toolchain);
  return backend;
}
