import { existsSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import which from "which";
import { removeTree } from "../../src/host/folders.ts";
import { writeFiles } from "./folders.ts";
import { ROOT } from "./processes.ts";
import { registryPolicy } from "./registries.ts";

export const IMAGE = "localhost/familiard";
const BASE = "localhost/stand-in";

/** Why the image cannot be built here, if it cannot. */
export async function obstacleToImage() {
  if (!process.env.FAMILIARD_TEST_IMAGE)
    return "building the image takes minutes, so set FAMILIARD_TEST_IMAGE=1";
  for (const program of ["podman", "runc", "catatonit", "mmdebstrap", "micromamba"])
    if (!(await which(program, { nothrow: true }))) return `no ${program}`;
  const isDebian = existsSync("/usr/share/keyrings/debian-archive-bookworm-stable.gpg");
  return process.getuid() === 0 && isDebian
    ? undefined
    : "the stand-in for the base image needs root on Debian";
}

/** A Podman with a store of its own, which goes with all its images and containers. */
export async function openPodman() {
  const folder = await mkdtemp(join(tmpdir(), "podman-"));
  await writeFiles(folder, {
    // These also suit a host with hybrid cgroups, or with low limits.
    "containers.conf": `[containers]
default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
tmp_dir = "${folder}/tmp"`,
    "storage.conf": `[storage]
driver = "overlay"
graphroot = "${folder}/store"
runroot = "${folder}/run"`,
  });
  const env = {
    CONTAINERS_CONF: join(folder, "containers.conf"),
    CONTAINERS_STORAGE_CONF: join(folder, "storage.conf"),
  };
  const podman = (args, options) => execa("podman", args, { env, ...options });
  return Object.assign(podman, {
    folder,
    env,
    async [Symbol.asyncDispose]() {
      await podman(["pod", "rm", "--all", "--force", "--time=0"]);
      await podman(["rm", "--all", "--force", "--time=0"]);
      await execa("umount", [join(folder, "store/overlay")], { reject: false });
      await removeTree(folder);
    },
  });
}

/** Builds the project's Dockerfile, on a stand-in for the images that it starts from. */
export async function buildImage(podman, buildArguments) {
  const root = join(podman.folder, "base");
  await execa(`${ROOT}test/support/stand-in-base.sh`, [root]);
  const variables = [
    "PATH=/opt/node/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "NODE_EXTRA_CA_CERTS=/opt/node/ca.pem",
    `NPM_CONFIG_REGISTRY=${(await registryPolicy()).env.NPM_CONFIG_REGISTRY}`,
  ];
  await execa("tar", ["--create", "--file", `${root}.tar`, "--directory", root, "."]);
  await podman(["import", ...variables.map((each) => `--change=ENV ${each}`), `${root}.tar`, BASE]);

  const all = { NODE_IMAGE: BASE, MICROMAMBA_IMAGE: BASE, ...buildArguments };
  await podman([
    ...["build", "--pull=never", "--network=host", "--format=docker", "--layers=false", `--tag=${IMAGE}`],
    ...Object.entries(all).map(([name, value]) => `--build-arg=${name}=${value}`),
    ROOT,
  ]);
}
