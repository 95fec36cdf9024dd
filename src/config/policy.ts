// The schema and the defaults of the policy. `src/policy` reads its layers and merges them.

import { z } from "zod";
import { parseHostPattern } from "./host-patterns.ts";
import { denialProblem, SCOPES, type Scope } from "./memory-keys.ts";
import { type ScheduleEntry, schedulesSchema } from "./schedules.ts";
import { imageOf } from "./service-images.ts";
import { repositoryVariables } from "./variables.ts";

const MS_PER_UNIT: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000 };
const DURATION_HINT = "expected a number and s, m or h, such as 30m";

export function millisecondsOf(duration: string): number {
  return Math.round(Number.parseFloat(duration) * (MS_PER_UNIT[duration.slice(-1)] ?? 0));
}

export const duration = z
  .string({ error: DURATION_HINT })
  .regex(/^\d+(\.\d+)? ?[smh]$/, { error: DURATION_HINT, abort: true })
  .refine(
    (text) => millisecondsOf(text) > 0 && millisecondsOf(text) <= millisecondsOf("24h"),
    "must be more than 0 and at most 24h",
  );

const denial = z.string().superRefine((text, context) => {
  const problem = denialProblem(text);
  if (problem) context.addIssue({ code: "custom", message: problem });
});

/** Ordered from the strictest to the most permissive. */
export const ALLOW_LEVELS = ["write", "triage", "anyone"] as const;

export const SEVERITIES = ["info", "low", "medium", "high", "critical"] as const;

const hosts = z
  .array(
    z
      .string()
      .refine(
        parseHostPattern,
        'expected a host such as example.com, *.example.com or 10.0.0.5:8080, or "*"',
      ),
  )
  .max(200);

/** YAML reads a bare `true` or `false` as a boolean, but both are also shell commands. */
const command = z.union(
  [z.string().trim().min(1, "must not be empty").max(10_000), z.boolean().transform(String)],
  "expected a command; put it in quotes if it has a colon",
);

const commands = z.union(
  [
    z.literal("auto"),
    z.array(command.refine((line) => line !== "auto", "write auto without the brackets or the dash")).max(20),
  ],
  "expected auto, or a list of commands",
);

const paths = z.array(z.string().trim().min(1).max(200)).max(200);

const service = z.strictObject({
  run: command.describe("Starts the service."),
  ready: command.describe("Succeeds once the service can be used."),
});

const serviceImage = z
  .string()
  .max(200)
  .refine(imageOf, "expected postgres, mysql, redis or mongo, with a version if you like, as in postgres:16");

const version = z.string().trim().min(1).max(50);

const toolchains = z
  .strictObject({
    node: version,
    python: version,
    go: version,
    rust: version,
    java: version,
    ruby: version,
    php: version,
    dotnet: version,
  })
  .partial()
  .transform((all) =>
    Object.fromEntries(Object.entries(all).flatMap(([name, each]) => (each ? [[name, each]] : []))),
  );

const services = z
  .record(z.string().regex(/^[\w-]{1,40}$/), z.union([serviceImage, service]))
  .refine((all) => Object.keys(all).length <= 10, "may have at most 10 services");

const dollars = z.number().positive().nullable();

const limits = z.strictObject({
  timeout: duration.describe("How long setup and the harness may take in one run, such as 30m."),
  verify_timeout: duration.describe("How long each check of the work may take."),
  requests: z.int().min(1).describe("Requests to the model in one run."),
  tokens: z.int().min(1).describe("Tokens in one run. A cached token counts as a tenth."),
  cost_per_run: dollars.describe("In dollars, by the provider's prices. null is no limit."),
  cost_per_month: dollars.describe("For the installation, by the calendar in UTC. null is no limit."),
  concurrent_runs: z.int().min(1).describe("Runs at once for the installation."),
  runs_per_day: z.int().min(1).describe("Runs in a day for the installation, by the calendar in UTC."),
});

const network = z.strictObject({
  setup: hosts.describe('Hosts that setup can reach. "*" is any public address.'),
  run: hosts.describe("Hosts that the harness and verify can reach."),
  packages: z.boolean().describe("Whether they can still download from the hosts that setup reached."),
});

const review = z.strictObject({
  auto: z.boolean().describe("Whether new and updated pull requests are reviewed unasked."),
  wait: duration.describe("How long after the last push an automatic review starts."),
  min_severity: z.enum(SEVERITIES).describe("Findings below it are left out."),
  ignore: paths.describe("Patterns of the paths that reviews leave out."),
});

const commits = z.strictObject({
  sign: z
    .literal(["auto", true, false], "expected auto, true or false")
    .describe("Whether GitHub signs them. auto is where a branch rule requires it."),
  sign_off: z.boolean().describe("Whether they get a Signed-off-by line."),
});

/** YAML reads `1.10` as the number 1.1, so a number is refused. */
export const branchName = z
  .string("expected a branch's name; put it in quotes if it looks like a number")
  .regex(/^(?![./]|.*\.\.)[^\s~^:?*[\\]{1,255}$/, "expected one branch's name, with no space or wildcard");

const memory = z.strictObject({
  enabled: z.boolean().describe("Whether familiars have memory."),
  approval_required: z.boolean().describe("Whether a maintainer must approve what a run proposes."),
  retention_days: z
    .int()
    .min(1)
    .max(36_500)
    .nullable()
    .describe("How long an entry lasts. null is for ever."),
  denied: z
    .array(denial)
    .max(1000)
    .describe("Keys that no run may read or write, each with all that is under it."),
  read_scopes: z
    .array(z.enum(SCOPES))
    .describe("What a maintainer's run may read. Only the operator can add familiar_global."),
  write_scopes: z
    .array(
      z.enum(
        ["repo", "tenant_shared"],
        "expected repo or tenant_shared; only the operator's command line writes familiar_global",
      ),
    )
    .describe("Where a maintainer's run may propose."),
});

/** One block of policy keys, as it is written in a file. Every key is optional. */
export const policyBlock = z
  .strictObject({
    enabled: z.boolean().describe("false refuses every run."),
    allow: z.enum(ALLOW_LEVELS).describe("The least access that can start a run."),
    limits: limits.partial(),
    network: network.partial(),
    protected_paths: paths.describe("Patterns of paths whose change is held, besides the built-in ones."),
    hold_untrusted: z.boolean().describe("Whether work is held when its run read an outsider's text."),
    memory: memory.partial(),
    environment: z.string().nullable().describe("One of the operator's environments."),
    setup: commands.describe("Shell commands to run before the harness, or auto."),
    setup_inputs: paths.describe("The paths, besides manifests and lock files, on which setup depends."),
    verify: commands.describe("Shell commands to run on its work, or auto."),
    ci: z.strictObject({ jobs: paths.describe("Patterns of the workflows' jobs that auto uses.") }).partial(),
    toolchains: toolchains.describe("Versions to use in place of those that the repository names."),
    env: repositoryVariables.describe("Variables for setup, services, the harness and verify."),
    services: services.describe("Programs that are running for the harness and verify, by name."),
    read_repos: z
      .array(z.string().regex(/^([\w.-]+\/)?[\w.-]+$/, "expected NAME or OWNER/NAME, with no wildcard"))
      .max(20)
      .describe(
        "Other repositories of the installation that a run may fetch: submodules and git dependencies.",
      ),
    instructions: z.string().max(50_000).describe("Given to every run."),
    review: review.partial(),
    fix_checks: z.boolean().describe("Whether a familiar tries to fix checks that fail on its pull request."),
    base: branchName
      .nullable()
      .describe("Where new work starts, and what it is proposed for. null is the default branch."),
    prove: z
      .boolean()
      .describe("Whether a change's tests are also tried without the change, and without each of its hunks."),
    verify_pull_requests: z
      .boolean()
      .describe("Whether each pull request whose author passes allow gets a check with evidence."),
    allow_bots: z
      .array(z.string().regex(/^[\w-]+(\[bot\])?$/, "expected a bot's login, such as dependabot"))
      .max(50)
      .describe("Bots that may hand over issues, and whose pull requests review.auto covers."),
    schedules: schedulesSchema({ mayBeFrequent: false }),
    commits: commits.partial(),
    draft: z
      .literal([true, false, "until_verified"], "expected true, false or until_verified")
      .describe("Whether pull requests are opened as drafts."),
  })
  .partial();

/** A block that applies to many repositories. */
export const generalBlock = policyBlock.extend({
  schedules: z.never("belong in the block of one repository, under repos, or in its own file").optional(),
});

/** The operator's block for one repository. */
export const operatorsRepoBlock = policyBlock.extend({
  schedules: schedulesSchema({ mayBeFrequent: true }).optional(),
});

/** A schema for blocks keyed by account or repository name. Like GitHub, it treats names as case-insensitive. */
export function recordByName<T extends z.ZodType>(block: T) {
  return z.record(z.string(), block).superRefine((blocks, context) => {
    const names = Object.keys(blocks);
    const seen = new Set<string>();
    for (const name of names) {
      const report = (message: string) => context.addIssue({ code: "custom", path: [name], message });
      if (!/^[\w.-]+$/.test(name)) report("expected one name, with no owner before it and no wildcard");
      if (seen.has(name.toLowerCase())) report("is there twice, in different letter case");
      seen.add(name.toLowerCase());
    }
  });
}

/** Looks up a block by name, ignoring letter case. */
export function findByName<T>(blocks: Record<string, T> | undefined, name: string): T | undefined {
  return Object.entries(blocks ?? {}).find(([key]) => key.toLowerCase() === name.toLowerCase())?.[1];
}

/**
 * `.github/familiars.yml` in an account's `.github` repository. In any other repository, that file is a plain
 * `policyBlock`.
 */
export const installationFile = generalBlock.extend({
  repos: recordByName(policyBlock.prefault({}))
    .optional()
    .describe("Settings for single repositories. Only in the account's .github repository."),
});

/** Either kind of `familiars.yml`, for an editor, and for telling which kind a file is. */
export const eitherFile = policyBlock.extend({ repos: installationFile.shape.repos });

export type PolicyBlock = z.output<typeof policyBlock>;
export type Commands = z.output<typeof commands>;
export type Service = z.output<typeof service>;
export type Severity = (typeof SEVERITIES)[number];
export type Allow = (typeof ALLOW_LEVELS)[number];
export type InstallationFile = PolicyBlock & Pick<z.output<typeof installationFile>, "repos">;

/** These two only widen the type of a default, since `Policy` is derived from `DEFAULT_POLICY`. */
const list = <T = string>(...items: NoInfer<T>[]) => items;
const typed = <T>(value: T) => value;

export const DEFAULT_POLICY = {
  enabled: true,
  allow: typed<Allow>("write"),
  "limits.timeout": "30m",
  "limits.verify_timeout": "30m",
  "limits.requests": 300,
  "limits.tokens": 20_000_000,
  "limits.cost_per_run": typed<number | null>(null),
  "limits.cost_per_month": typed<number | null>(null),
  "limits.concurrent_runs": 4,
  "limits.runs_per_day": 100,
  "network.setup": list("*"),
  "network.run": list(),
  "network.packages": false,
  protected_paths: list(),
  hold_untrusted: true,
  "memory.enabled": false,
  "memory.approval_required": true,
  "memory.retention_days": typed<number | null>(365),
  "memory.denied": list(),
  "memory.read_scopes": list<Scope>("repo", "tenant_shared"),
  "memory.write_scopes": list<Scope>("repo"),
  environment: typed<string | null>(null),
  setup: typed<Commands>([]),
  setup_inputs: list(),
  verify: typed<Commands>([]),
  "ci.jobs": list("*"),
  toolchains: typed<Record<string, string>>({}),
  env: typed<Record<string, string>>({}),
  services: typed<Record<string, Service | string>>({}),
  read_repos: list(),
  instructions: "",
  "review.auto": false,
  "review.wait": "30s",
  "review.min_severity": typed<Severity>("low"),
  "review.ignore": list(),
  fix_checks: true,
  base: typed<string | null>(null),
  prove: true,
  verify_pull_requests: false,
  allow_bots: list(),
  schedules: typed<Record<string, ScheduleEntry>>({}),
  "commits.sign": typed<boolean | "auto">("auto"),
  "commits.sign_off": false,
  draft: typed<boolean | "until_verified">(true),
};

/** The effective settings for one repository, by dotted key. */
export type Policy = typeof DEFAULT_POLICY;

/** What `locked` may name: a key, or a group such as `memory`. */
export const LOCKABLE = [
  ...new Set(Object.keys(DEFAULT_POLICY).flatMap((key) => [key.replace(/\..*/, ""), key])),
];

/** GitHub's logins are the same in any letter case, and people leave out "[bot]". */
export function botNameOf(login: string): string {
  return login.toLowerCase().replace(/\[bot\]$/, "");
}

export function usesAuto({ setup, verify }: Pick<Policy, "setup" | "verify">): boolean {
  return setup === "auto" || verify === "auto";
}
