// The Helm chart, as Helm and a real API server see it, and the project's own workflows. image.test.ts runs the pods.

import { readdirSync, readFileSync } from "node:fs";
import { execa } from "execa";
import { expect, test } from "vitest";
import { parseConfig } from "../../src/config/config.ts";
import { millisecondsOf } from "../../src/config/policy.ts";
import { deploymentTool, renderChart, startApiServer } from "../support/kubernetes.ts";
import { planFor, scriptsOf, toolsOf } from "../support/plans.ts";
import { ROOT } from "../support/processes.ts";

const CONFIG = "familiars: [{ id: cody, harness: codex, model: openai/gpt-6-sol }]\n";
const LEAST = {
  image: { repository: "localhost/familiard" },
  config: CONFIG,
  envFileSecret: "familiard",
  redis: { urlSecret: { name: "redis" } },
};
const MOST = {
  ...LEAST,
  imagePullSecrets: [{ name: "pull" }],
  blobs: { url: "s3://bucket/prefix", region: "eu-west-1", endpoint: "https://s3.example.com" },
  serviceAccount: { annotations: { "eks.amazonaws.com/role-arn": "arn:aws:iam::1:role/familiard" } },
  podLabels: { "azure.workload.identity/use": true },
  podAnnotations: { note: 1 },
  env: [{ name: "LOG_LEVEL", value: "debug" }],
  volumes: [{ name: "skills", configMap: { name: "skills" } }],
  volumeMounts: [{ name: "skills", mountPath: "/skills" }],
  worker: {
    envFrom: [{ secretRef: { name: "model-keys" } }],
    nodeSelector: { pool: "builds" },
    tolerations: [{ key: "builds", operator: "Exists" }],
    dataVolume: { emptyDir: { sizeLimit: "100Gi" } },
  },
  ingress: { host: "familiard.example.com", className: "traefik", tlsSecret: "tls" },
  metrics: { tokenSecret: { name: "metrics" } },
};
/** As docs/install-helm.md has it. */
const FOR_BASELINE = {
  seccompProfile: { type: "Localhost", localhostProfile: "familiard.json" },
  appArmorProfile: null,
};

test("an API server accepts the chart, and admits its pods at the documented levels", async (context) => {
  const { call, install } = await startApiServer(context);
  /** Installs the chart in a new namespace, and returns what the server says to a pod of each workload. */
  async function admitted(level, values) {
    const labels = { "pod-security.kubernetes.io/enforce": level };
    await call("/api/v1/namespaces", { metadata: { name: level, labels } });
    await call(`/api/v1/namespaces/${level}/serviceaccounts`, { metadata: { name: "default" } });
    await install(level, values);
    const answers = {};
    for (const kind of ["deployments", "daemonsets"])
      for (const { metadata, spec } of (await call(`/apis/apps/v1/namespaces/${level}/${kind}`)).items) {
        const pod = { ...spec.template, metadata: { ...spec.template.metadata, name: metadata.name } };
        const answer = await call(`/api/v1/namespaces/${level}/pods`, pod);
        answers[metadata.name.replace("familiard-", "")] = answer.message ?? answer.kind;
      }
    return answers;
  }

  expect(await admitted("privileged", LEAST)).toEqual({ web: "Pod", worker: "Pod", seccomp: "Pod" });
  const hardened = { ...MOST, worker: { ...MOST.worker, ...FOR_BASELINE } };
  expect(await admitted("baseline", hardened)).toEqual({ web: "Pod", worker: "Pod" });
  // Whether this level takes an unmasked /proc depends on the release. It refuses the rest of the defaults in all.
  expect(await admitted("restricted", LEAST)).toEqual({
    web: "Pod",
    worker: expect.stringContaining("AppArmor"),
    seccomp: expect.stringContaining("hostPath"),
  });

  await install("privileged", MOST);
  const { metadata, spec } = await call("/api/v1/namespaces/baseline/pods/familiard-worker");
  expect(metadata.labels["azure.workload.identity/use"]).toBe("true");
  expect(spec).toMatchObject({ hostUsers: false, serviceAccountName: "familiard" });
  expect(spec.containers[0]).toMatchObject({
    securityContext: { procMount: "Unmasked", runAsUser: 1000, capabilities: { drop: ["ALL"] } },
    envFrom: MOST.worker.envFrom,
    env: expect.arrayContaining([
      { name: "REDIS_URL", valueFrom: { secretKeyRef: { name: "redis", key: "url" } } },
      { name: "FAMILIARD_BLOB_URL", value: MOST.blobs.url },
      ...MOST.env,
    ]),
  });
  const account = await call("/api/v1/namespaces/privileged/serviceaccounts/familiard");
  expect(account.metadata.annotations).toMatchObject(MOST.serviceAccount.annotations);
}, 600_000);

test.for(["", "drain: 1.5 h\nconcurrency: 8\n"])(
  "the workers' grace period and scaling follow familiard.yml: %j",
  async (more, context) => {
    const { drain, concurrency } = parseConfig(CONFIG + more, "familiard.yml");
    const autoscaling = { enabled: true, prometheusUrl: "http://prometheus:9090" };
    const objects = await renderChart(context, { ...LEAST, config: CONFIG + more, autoscaling });

    const { replicas, template } = objects["Deployment/familiard-worker"].spec;
    expect(replicas).toBeUndefined();
    expect(template.spec.terminationGracePeriodSeconds).toBe(millisecondsOf(drain) / 1000 + 60);
    expect(objects["ScaledObject/familiard-worker"].spec.triggers[0].metadata.threshold).toBe(
      `${concurrency}`,
    );
    expect(objects["ConfigMap/familiard"].data["familiard.yml"]).toBe(CONFIG + more);
  },
);

test.for([
  [{ redis: {} }, "Set redis.url or redis.urlSecret.name"],
  [{ config: "" }, "--set-file config=familiard.yml"],
  [{ image: {} }, "Set image.repository"],
  [{ autoscaling: { minReplicas: 0 } }, "minReplicas"],
  [{ workers: { replicas: 3 } }, "workers"],
])("the chart refuses %j", async ([values, message], context) => {
  deploymentTool("helm", context);
  const error = await renderChart(context, { ...LEAST, ...values }).catch((thrown) => thrown);
  expect(error.stderr).toContain(message);
});

test("actionlint accepts the project's workflows, and familiard plans its own checks from them", async (context) => {
  const paths = readdirSync(`${ROOT}.github/workflows`).map((name) => `.github/workflows/${name}`);
  const actionlint = await execa(deploymentTool("actionlint", context), paths, { cwd: ROOT, reject: false });
  expect(actionlint).toMatchObject({ stdout: "", exitCode: 0 });

  const files = [...paths, "package.json"].map((path) => [path, readFileSync(ROOT + path, "utf8")]);
  const { jobs } = await planFor(Object.fromEntries(files));
  expect(toolsOf(jobs[0])).toContain("node 26");
  expect(scriptsOf(jobs[0])).toEqual(
    expect.arrayContaining(["npm run lint", "npx vitest run --project 'fast*'"]),
  );
  expect(jobs.filter(({ name }) => /slow|publish/.test(name))).toEqual([]);
});
