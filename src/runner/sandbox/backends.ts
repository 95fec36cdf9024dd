import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import type { SandboxBackend } from "../../config/schema.ts";
import { scratchFolder } from "../../host/folders.ts";
import { bubblewrap } from "./bubblewrap.ts";
import { findNode, type NodeInstall } from "./node-install.ts";
import { none } from "./none.ts";
import { type Backend, openSandbox } from "./sandbox.ts";

export type Confinement = { backend: Backend; node: NodeInstall };

const NAMESPACES_REFUSED = /namespace|uid map|not permitted|permission denied/i;

const NAMESPACE_ADVICE = `bubblewrap needs unprivileged user namespaces.
  Ubuntu 24.04: allow them for bwrap in an AppArmor profile, or run sysctl kernel.apparmor_restrict_unprivileged_userns=0
  A container: start it with seccomp, apparmor and systempaths unconfined, as a user other than root`;

/** The named backend, once it has really run Node and git. It never falls back to another. */
export async function startBackend(name: SandboxBackend, scratch: string): Promise<Confinement> {
  const confinement = { backend: name === "none" ? none : await bubblewrap(), node: findNode() };

  await using folder = await scratchFolder(scratch);
  const source = join(folder.path, "source");
  await mkdir(source);
  await using sandbox = await openSandbox({ ...confinement, root: join(folder.path, "sandbox"), source });
  const { code, output } = await sandbox.run({
    command: ["/bin/sh", "-c", "node --version >/dev/null && git --version >/dev/null"],
    deadline: Date.now() + 30_000,
  });
  if (code === 0) return confinement;

  const advice = NAMESPACES_REFUSED.test(output) ? NAMESPACE_ADVICE : "It needs git and a shell under /usr.";
  throw new Error(`The sandbox does not start: ${output.trim()}\n${advice}`);
}
