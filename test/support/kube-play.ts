// Runs the chart's pods with `podman kube play`, and does for them what a kubelet would and Podman 4.3 does not.

import { existsSync } from "node:fs";
import { chmod } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { expect, onTestFailed, onTestFinished } from "vitest";
import { stringify } from "yaml";
import { testFolder, writeFiles } from "./folders.ts";
import { freePort } from "./processes.ts";

const PATIENCE = { timeout: 180_000, interval: 200 };

/**
 * Starts one pod of each workload on this machine's network, and waits until they are ready. `secrets` has each Secret's
 * data, by name. `kubeletRoot` is that of the chart's values.
 */
export async function playChart(podman, objects, { secrets, kubeletRoot }) {
  const templateOf = (name) => structuredClone(objects[name].spec.template);

  /** Podman has no projected volumes. */
  async function asHostPath({ name, projected }) {
    const files = projected.sources.flatMap(({ configMap, secret }) => {
      const data = configMap ? objects[`ConfigMap/${configMap.name}`].data : secrets[secret.name];
      return (configMap ?? secret).items.map(({ key, path }) => [path, data[key]]);
    });
    const path = await writeFiles(await testFolder(), Object.fromEntries(files));
    await chmod(path, 0o755);
    return { name, hostPath: { path } };
  }

  /** Returns the name of the pod's container. */
  async function play(name, { metadata, spec }, { others = [], flags = [] }) {
    const pod = {
      apiVersion: "v1",
      kind: "Pod",
      metadata: { ...metadata, name },
      // Podman cannot give a pod both a user namespace and this machine's network.
      spec: { ...spec, hostUsers: true, restartPolicy: "Never" },
    };
    const container = `${name}-${spec.containers[0].name}`;
    onTestFailed(async () =>
      console.log((await podman(["logs", container], { all: true, reject: false })).all),
    );
    await podman(["kube", "play", "--network=host", ...flags, "-"], {
      input: [...others, pod].map((each) => stringify(each)).join("---\n"),
    });
    return container;
  }

  async function playRole(role) {
    const { metadata, spec } = templateOf(`Deployment/familiard-${role}`);
    const [container] = spec.containers;
    const port = await freePort();
    for (const variable of container.env)
      if (variable.value === `${container.ports[0].containerPort}`) variable.value = port;
    container.ports = [];
    spec.volumes = await Promise.all(spec.volumes.map((each) => (each.projected ? asHostPath(each) : each)));

    // Podman knows only the annotation that this field replaced.
    const { localhostProfile } = container.securityContext.seccompProfile;
    const flags = [];
    if (localhostProfile) {
      const path = join(kubeletRoot, "seccomp", localhostProfile);
      await expect.poll(() => existsSync(path), PATIENCE).toBe(true);
      metadata.annotations[`container.seccomp.security.alpha.kubernetes.io/${role}`] =
        `localhost/${basename(path)}`;
      flags.push(`--seccomp-profile-root=${dirname(path)}`);
    }

    const name = await play(role, { metadata, spec }, { flags });
    const url = `http://127.0.0.1:${port}`;
    const probe = async (kind) => (await fetch(url + container[kind].httpGet.path)).status;
    await expect.poll(() => probe("readinessProbe"), PATIENCE).toBe(200);
    return { url, probe, container: name };
  }

  onTestFinished(() => podman(["pod", "stop", "--all", "--time=0"]));
  await play("seccomp", templateOf("DaemonSet/familiard-seccomp"), {
    others: [objects["ConfigMap/familiard-seccomp"]],
  });
  return { web: await playRole("web"), worker: await playRole("worker") };
}
