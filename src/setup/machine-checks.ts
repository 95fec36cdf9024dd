// The checks of `familiard doctor` for this machine: Redis, git, the sandbox and each familiar's harness.

import { mkdir } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Config, Familiar } from "../config/config.ts";
import {
  hasValidStoreUrls,
  readModelKeys,
  secretPathsOf,
  storeSettingsOf,
  type Variables,
} from "../config/environment.ts";
import { DEFAULT_SANDBOX } from "../config/schema.ts";
import { exposedSecrets, readTokens, tokenHolders } from "../config/secrets.ts";
import { lookUpModel } from "../gateway/prices.ts";
import { checkGit } from "../git/git.ts";
import { findHarness, type Harness } from "../harness/harness.ts";
import { findSkills, skillListers } from "../harness/skills.ts";
import { AsyncDisposableStack } from "../host/disposal.ts";
import { messageOf } from "../host/errors.ts";
import { scratchFolder } from "../host/folders.ts";
import { createLog } from "../host/log.ts";
import { harnessQuery, skillSourcesOf } from "../runner/session.ts";
import type { Backend } from "../sandbox/backend.ts";
import { startBackend } from "../sandbox/backends.ts";
import { openSandbox } from "../sandbox/sandbox.ts";
import { openStore, type Store } from "../store/store.ts";
import type { Checks } from "./checks.ts";
import { checkCloud } from "./cloud-checks.ts";
import { checkMicromamba, checkTools } from "./tool-checks.ts";

const DURABLE_REDIS_SETTINGS = { appendonly: "yes", appendfsync: "always", "maxmemory-policy": "noeviction" };
const HARNESS_TIMEOUT_MS = 60_000;

export async function checkMachine(
  checks: Checks,
  config: Config | undefined,
  variables: Variables,
): Promise<void> {
  if (hasValidStoreUrls(variables)) await checkStore(checks, variables);
  else checks.skip("Redis", "a valid REDIS_URL and FAMILIARD_BLOB_URL");
  await checks.checkAndGet("git", checkGit, String);
  const settings = config?.sandbox ?? DEFAULT_SANDBOX;
  const backend = await checks.checkAndGet(
    "sandbox",
    () => startBackend(settings, tmpdir(), config?.environments),
    ({ memory }) =>
      settings.backend === "none"
        ? "none: a harness can read every secret here"
        : `${settings.backend} starts${memory ? `, and its memory is bounded by ${memory.method}` : ""}`,
  );
  if (!config) return checks.skip("familiars", "a valid configuration");
  await checkTools(checks, config.tools, { backend, secretPaths: secretPathsOf(variables) });
  await checkMicromamba(checks, backend);
  await checkTokens(checks, config, variables);

  for (const familiar of config.familiars) {
    const { id, model } = familiar;
    const { modelKeys, missing } = readModelKeys(variables, [familiar]);
    await checks.check(`model of ${id}`, async () => {
      if (missing.length > 0) throw new Error(`${missing.join()} Put it in .env.`);
      if (!model) return "none, with no key";
      const { key_env, cloud } = model.provider;
      const key = key_env ? `and ${key_env} is set` : cloud ? `on ${cloud}` : "with no key";
      const isPriced = (await lookUpModel(model)).costOf !== undefined;
      return `${model.id}, ${key}${isPriced ? "" : ". It is unpriced: cost and its limits need `prices`"}`;
    });
    if (missing.length === 0) await checkCloud(checks, familiar, modelKeys);
    const find = () => findHarness(familiar, { ...config, modelKeys, secretPaths: secretPathsOf(variables) });
    const harness = await checks.checkAndGet(`harness of ${id}`, find, ({ command }) => command[0]);
    if (harness && backend)
      await checkInSandbox(checks, familiar, { harness, backend, skillsFolder: config.skills });
    else checks.skip(`skills of ${id}`, "its harness and a sandbox");
  }
}

async function checkTokens(checks: Checks, config: Config, variables: Variables): Promise<void> {
  for (const holder of tokenHolders(config))
    await checks.check(holder.what, () => {
      const { missing } = readTokens(variables, [holder]);
      if (missing.length > 0) throw new Error(`${missing.join()} Put it in .env.`);
      return `${holder.url}, for ${holder.repos?.join(", ") ?? "every private repository"}`;
    });
  for (const { name, where } of exposedSecrets(config))
    checks.warn(
      `secret ${name}`,
      `It is in ${where}, so a harness can read it. familiard redacts it, but not once it is encoded. A token_env stays outside the sandbox.`,
    );
}

async function checkStore(checks: Checks, variables: Variables): Promise<void> {
  const settings = storeSettingsOf(variables);
  await using resources = new AsyncDisposableStack();
  let store: Store | undefined;
  await checks.check("Redis", async () => {
    const log = createLog("silent", String);
    store = resources.use(await openStore({ ...settings, log, isVisitor: true, skipsMigration: true }));
    return checkRedis(store, settings);
  });
  if (!store) return checks.skip("blobs", "Redis");
  const { blobs } = store;
  await checks.check("blobs", async () => {
    const location = await blobs.probe().catch((error) => {
      const fix = settings.blobUrl?.startsWith("s3:")
        ? "Check FAMILIARD_BLOB_URL, AWS_REGION and AWS_ENDPOINT_URL_S3. The credentials need s3:PutObject, s3:GetObject, s3:DeleteObject and s3:ListBucket."
        : "Check FAMILIARD_BLOB_URL. Its folder, or else the data folder, must be writable by this user, and have room.";
      throw new Error(`${messageOf(error)}\n${fix}`);
    });
    if (location !== "redis")
      return `written, read and removed in ${location.replace("data folder", "the data folder")}`;
    return "in Redis, where each unpushed change takes about its own size in memory for 30 days. FAMILIARD_BLOB_URL moves them to a shared folder or S3";
  });
}

async function checkRedis(
  store: Store,
  { url, dataDir }: { url?: string; dataDir: string },
): Promise<string> {
  await store.ping();
  const wrong: string[] = [];
  for (const [name, value] of Object.entries(DURABLE_REDIS_SETTINGS)) {
    const found = await store.setting(name);
    if (found === undefined)
      return "answers, but does not show its settings. Ask its host for appendfsync always and noeviction";
    if (found !== value) wrong.push(`"${name} ${value}"`);
  }
  if (wrong.length > 0)
    throw new Error(`It can lose work that was acknowledged. Put ${wrong.join(" and ")} in its redis.conf.`);
  return `${url ? "answers" : `private, in ${dataDir}`}, and durable`;
}

async function checkInSandbox(
  checks: Checks,
  { id, skills }: Familiar,
  { harness, backend, skillsFolder }: { harness: Harness; backend: Backend; skillsFolder: string },
) {
  await using folder = await scratchFolder(tmpdir());
  const source = join(folder.path, "empty");
  await mkdir(source);
  await using sandbox = await openSandbox({ backend, root: join(folder.path, "sandbox"), source });
  const ask = harnessQuery(sandbox, harness, { deadline: Date.now() + HARNESS_TIMEOUT_MS });

  const { testedWith, installHint } = harness.adapter;
  if (testedWith)
    await checks.check(`start of ${harness.driver}`, async () => {
      const { code, output } = await ask(["--help"]);
      if (code !== 0)
        throw new Error(
          `It does not run in the sandbox: ${output.trim().slice(-300)}\nAdd what it needs to its mounts. ${installHint}`,
        );
      return `runs in the sandbox. Its driver was tested with ${testedWith}`;
    });

  await checks.check(`skills of ${id}`, async () => {
    const sources = skillSourcesOf({ harness, skillsFolder }, ask);
    const known =
      skills.length > 0 ? (await Promise.all(skillListers(sources).map((list) => list()))).flat() : [];
    const notFound = skills.filter((name) => !known.some((skill) => skill.name === name));
    await findSkills(
      skills.filter((name) => !notFound.includes(name)),
      sources,
    );
    if (notFound.length > 0)
      throw new Error(
        `${notFound.join(", ")}: not in ${skillsFolder} or the harness, so runs fail on each repository that lacks it. Add it there.`,
      );
    return skills.join(", ") || "none";
  });
}
