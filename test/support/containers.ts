import { createHash } from "node:crypto";
import { tmpdir } from "node:os";
import { execa } from "execa";
import { DEFAULT_SANDBOX } from "../../src/config/schema.ts";
import { startBackend } from "../../src/sandbox/backends.ts";

const PROGRAMS = `sh bash git cat chmod cp cut dirname env find grep head id ln ls mkdir mv readlink rm sed seq setsid sleep
  sort tail touch tr wc xargs yes`;

/** An image of this machine's own shell and git, with the libraries that they load. */
const PACK = `
  programs=$(for name in $PROGRAMS git-upload-pack git-receive-pack; do echo /usr/bin/$name; done)
  { echo "$programs"; ldd $programs $(git --exec-path)/git-remote-http | grep -o '/[^ ]* (' | tr -d ' ('
    for name in git git-remote-http; do echo $(git --exec-path)/$name; done; echo /bin/sh; echo /bin/bash
  } | sort -u | tar --create --dereference --files-from - 2>/dev/null`;

/** The second is for a host with hybrid cgroups. */
const ENGINES = [["podman"], ["podman", "--runtime", "runc", "--cgroup-manager", "cgroupfs"]];

/** The `sandbox` settings with which containers work here. */
async function prepareContainers() {
  const image = `localhost/familiard-test:${createHash("sha256")
    .update(PROGRAMS + PACK)
    .digest("hex")
    .slice(0, 12)}`;
  if ((await execa("podman", ["image", "exists", image], { reject: false })).failed) {
    const script = `${PACK} | podman import --quiet --change "ENV PATH=/usr/bin:/bin" - ${image}`;
    await execa("sh", ["-c", script], { env: { PROGRAMS } });
  }
  const start = async (engine) => {
    const sandbox = { backend: "container", image, engine };
    await startBackend({ ...DEFAULT_SANDBOX, ...sandbox }, tmpdir());
    return { sandbox };
  };
  return start(ENGINES[0]).catch(() => start(ENGINES[1]));
}

export default async function probeContainers(project) {
  project.provide(
    "containers",
    await prepareContainers().catch((error) => ({ fault: error.message.split("\n")[0] })),
  );
}
