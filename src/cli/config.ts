// `familiard config`.

import { dirname } from "node:path";
import { defaultConfigPath, loadConfig, parseConfig } from "../config/config.ts";
import { eitherFile, installationFile, policyBlock } from "../config/policy.ts";
import { enabledSchedules, nextFiring } from "../config/schedules.ts";
import { readTextFile } from "../config/text-file.ts";
import { parseYaml } from "../config/yaml-file.ts";
import { findRepository, notInstalled } from "../github/repositories.ts";
import { globalLayer } from "../policy/layers.ts";
import { type Overreach, overreachOf, type Provenance } from "../policy/merge.ts";
import { MistakeInPrivatePolicy } from "../policy/policies.ts";
import { POLICY_REPOSITORY } from "../policy/policy-file.ts";
import { findPlanReport } from "../runner/auto/plan-report.ts";
import { type OperatorOptions, openOperatorContext } from "./operator-context.ts";
import { filesForRepository } from "./operator-files.ts";
import { print, table } from "./output.ts";
import { describePlan } from "./plan-text.ts";

const FILE_KINDS = {
  operator: { what: "the operator's file", parse: parseConfig },
  installation: {
    what: "an installation's file, in the account's .github repository",
    parse: (text: string, file: string) => parseYaml(installationFile, text, file),
  },
  repository: {
    what: "a repository's file",
    parse: (text: string, file: string) => parseYaml(policyBlock, text, file),
  },
};

export async function check(
  given: string | undefined,
  options: { config?: string; as?: keyof typeof FILE_KINDS },
): Promise<void> {
  const file = given ?? options.config ?? defaultConfigPath();
  const text = await readTextFile(file);
  if (text === undefined) throw new Error(`${file} does not exist.`);

  const policyKind = () => (parseYaml(eitherFile, text, file).repos ? "installation" : "repository");
  const kind = options.as ?? (/familiars\.ya?ml$/.test(file) ? policyKind() : "operator");
  const { what, parse } = FILE_KINDS[kind];
  parse(text, file);
  console.log(`${file} is valid as ${what}.`);
  if (kind === "operator") return;

  const { config: operatorFile = file } = await filesForRepository(options.config, dirname(file));
  const config = operatorFile === file ? undefined : await loadConfig(operatorFile);
  const { repos = {}, ...block } = parseYaml(eitherFile, text, file);
  const blocks = [
    ["", block] as const,
    ...Object.entries(repos).map(([name, each]) => [`repos.${name}.`, each] as const),
  ];
  for (const [prefix, block] of blocks) {
    const layer = { level: kind, name: file, block };
    for (const overreach of overreachOf(layer, config ? [globalLayer(config)] : [], config?.locked ?? []))
      console.log(describeOverreach(prefix, overreach));
  }
}

function describeOverreach(prefix: string, { key, inherited, loosenedBy }: Overreach): string {
  const who = loosenedBy === "installation" ? "the operator or the installation" : "the operator";
  return `But this layer cannot loosen ${prefix}${key} beyond ${JSON.stringify(inherited)}. Only ${who} can, and until then the excess is ignored.`;
}

export async function explain(
  name: string,
  options: OperatorOptions & { printPolicy?: boolean },
): Promise<void> {
  await using context = await openOperatorContext(options, { mayCreateStore: true });
  const repo = await findRepository(context.github, name);
  if (!repo) throw notInstalled(name);
  const { policy, origins, files, hasPolicyRepository } = await context.policies.of(repo).catch((error) => {
    throw error instanceof MistakeInPrivatePolicy ? new Error(error.whole) : error;
  });

  const plan = await findPlanReport(repo, policy, context);
  if (options.printPolicy && !plan)
    throw new Error("Neither `setup` nor `verify` is `auto`, so there is no plan to print.");
  if (options.printPolicy) return print({}, plan, () => plan?.policy.trimEnd() ?? "");
  const settings = [...origins].map(([key, origin]) => ({ key, value: policy[key], ...origin }));
  const policyRepo = `${repo.owner}/${POLICY_REPOSITORY}`;
  const noInstallationFile = hasPolicyRepository
    ? `none: ${policyRepo} has no .github/familiars.yml`
    : `none: ${policyRepo} does not exist, or the App is not installed on it`;
  const data = {
    repository: `${repo.owner}/${repo.name}`,
    installationId: repo.installationId,
    hasPolicyRepository,
    files: { installation: files.installation?.name ?? null, repository: files.repository?.name ?? null },
    settings,
    schedules: (policy.enabled ? enabledSchedules(policy.schedules) : []).map((each) => ({
      name: each.name,
      next: nextFiring(each).toISOString(),
    })),
    auto: plan ?? null,
  };
  print(options, data, () => {
    const heading = [
      ["repository", data.repository],
      ["installation", String(repo.installationId)],
      ["installation's file", data.files.installation ?? noInstallationFile],
      ["repository's file", data.files.repository ?? "none"],
      ...data.schedules.map(({ name, next }) => [
        `schedule ${name}`,
        `fires next at ${next.replace(".000", "")}`,
      ]),
    ];
    const rows = [["SETTING", "VALUE", "SET BY"], ...settings.flatMap(rowsOf)];
    return [table(heading), table(rows), ...(plan ? [describePlan(plan)] : [])].join("\n\n");
  });
}

export async function detach(owner: string, options: OperatorOptions): Promise<void> {
  await using context = await openOperatorContext(options);
  const { github, store, stamp } = context;
  const installationId = await github.installationOf(owner);
  if (installationId === undefined) throw notInstalled(owner);

  const subject = `${owner}/${POLICY_REPOSITORY}`;
  if (await github.repositoryNamed(installationId, POLICY_REPOSITORY))
    throw new Error(`${subject} can be read, so its policy holds. Nothing was changed.`);
  await store.installations.setHadPolicyRepository(installationId, false);
  await store.audit.record({ ...stamp, action: "policy.detached", installationId, subject });
  console.log(`Runs on ${owner} go on without the policy and the denials that were in ${subject}.`);
}

/** A list gets one row for each item, so that a long list does not push the last column off the screen. */
function rowsOf({
  key,
  value,
  setBy,
  entriesSetBy = {},
  overruled,
  isLocked,
}: Provenance & { key: string; value: unknown }): string[][] {
  const entries = Object.entries(value ?? {}).filter(([name]) => Object.hasOwn(entriesSetBy, name));
  const items = Array.isArray(value)
    ? value.map(String)
    : entries.map(([name, each]) => `${name}: ${JSON.stringify(each)}`);
  const values = items.length > 0 ? items : [typeof value === "string" ? value : JSON.stringify(value)];
  const layers = entries.length > 0 ? entries.map(([name]) => entriesSetBy[name] ?? "") : setBy;
  const sources = [
    ...(layers.length > 0 ? layers : ["default"]).map((layer) => (isLocked ? `${layer} (locked)` : layer)),
    ...overruled.map(({ layer, wanted }) => `(${layer} asks for ${JSON.stringify(wanted)}, and may not)`),
  ];
  const length = Math.max(values.length, sources.length);
  return Array.from({ length }, (_, index) => [
    index === 0 ? key : "",
    values[index] ?? "",
    sources[index] ?? "",
  ]);
}
