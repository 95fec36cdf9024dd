import type { ResolvedHarness } from "../config/config.ts";
import { environmentScript } from "../environment/fork-variables.ts";
import { modelVariables } from "../gateway/apis.ts";
import { MCP_PATH } from "../gateway/mcp-proxy.ts";
import type { LaunchContext, QueryHarness } from "../harness/driver.ts";
import { DRIVERS } from "../harness/drivers.ts";
import type { Harness } from "../harness/harness.ts";
import { writePrompt } from "../harness/prompt.ts";
import { type HarnessReport, readOut, readReport } from "../harness/report.ts";
import { findSkills, type Skill, type SkillSources } from "../harness/skills.ts";
import type { Verdict } from "../run/outcome.ts";
import type { ProcessOptions } from "../sandbox/process.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { cut, inlineCode } from "../text/markdown.ts";
import { gitEnvironment } from "../workspace/workspace.ts";
import { runHarness } from "./harness-process.ts";
import type { Prepared, SolveJob } from "./job.ts";
import { setupReport } from "./repair-requests.ts";

export type Turn = Omit<HarnessReport, "question"> & {
  verdict: Verdict;
  mayRetry?: boolean;
  steered: string[];
};

/** `request` says what to fix. `steered` has the ids of the steering messages that the work so far has dealt with. */
export type Repair = { request: string; steered: string[] };

const ANSWER_KEPT = 4 * 1024 * 1024;

/** For a model that it does not know, a harness assumes a context window of at least this. So it is told of a smaller one. */
const SMALLEST_GUESSED_WINDOW = 200_000;

/** Starts the harness once, and reads what it says. A repair goes on with the harness's conversation, if it can. */
export async function takeTurn(attempt: Prepared<SolveJob>, repair?: Repair): Promise<Turn> {
  const { conversation, gateway } = attempt;
  const [resume, requestsBefore] = [conversation.id, gateway.budget.usage.requests];
  const turn = await startHarness(attempt, repair, resume);
  const couldNotResume =
    resume &&
    turn.verdict.status === "failed" &&
    !turn.verdict.isAtLimit &&
    gateway.budget.usage.requests === requestsBefore;
  return couldNotResume ? startHarness(attempt, repair, undefined) : turn;
}

async function startHarness(
  attempt: Prepared<SolveJob>,
  repair: Repair | undefined,
  resume: string | undefined,
): Promise<Turn> {
  const { job, sandbox, gateway, deadline, signal } = attempt;
  const { harness } = job;
  const keepsState = resume !== undefined && harness.adapter.keepsState;
  if (repair) await sandbox.empty("out");
  if (repair && !keepsState) await sandbox.empty("state");
  const ask = harnessQuery(sandbox, harness, { deadline, signal });
  const told = await instruct(attempt, { ask, repair, resume });

  await using exposed = await sandbox.expose(gateway.serverFor("harness"));
  const launch = await harness.adapter.start({
    ...told,
    resume,
    isFork: job.checkout.isFork,
    brief: job.brief,
    inside: sandbox.inside,
    model: modelSettingsOf(harness, exposed.url),
    mcpServers: harness.mcp_servers,
    mcpUrls: Object.fromEntries(
      (job.mcpServers ?? []).map(({ name }) => [name, exposed.url + MCP_PATH + name]),
    ),
    async write(name, content) {
      if (keepsState) throw new Error("A driver that keeps its state folder cannot write there.");
      return sandbox.write("state", name, typeof content === "string" ? content : JSON.stringify(content));
    },
    ask,
  });

  job.emit({ type: "stage", text: `${repair ? "repair" : "harness"}: ${harness.driver}` });
  const api = harness.model?.provider.api;
  const env = {
    ...gitEnvironment(job.checkout, sandbox.inside),
    ...(api && modelVariables(exposed.url, api)),
    ...launch.env,
  };
  const ended = await runHarness({ ...launch, env }, { exposed, steered: repair?.steered ?? [] }, attempt);
  attempt.conversation.id = ended.conversation ?? resume;

  const { mayRetry, reported, ...result } = ended.result;
  const { question, ...said } = await readReport(reported, (name) => readOut(sandbox.host.out, name));
  const verdict: Verdict =
    question && result.status !== "failed" ? { status: "question", text: question } : result;
  const notes = [
    ...(launch.notes ?? []),
    ...said.notes,
    ...ended.heard.map(({ actor }) => `It took in what ${actor} wrote meanwhile.`),
    ...[...gateway.mcp.failures].map(
      ([name, why]) => `The MCP server ${inlineCode(name)} failed: ${inlineCode(cut(why, 200))}`,
    ),
  ];
  return { ...said, notes: [...new Set(notes)], verdict, mayRetry, steered: ended.heard.map(({ id }) => id) };
}

/** Fills `/session`, hides what the harness must not load, and words its prompt. */
async function instruct(
  { job, sandbox, workspace, gateway, plan, exports, setupFailure }: Prepared<SolveJob>,
  { ask, repair, resume }: { ask: QueryHarness; repair?: Repair; resume?: string },
): Promise<Pick<LaunchContext, "prompt" | "system" | "skills">> {
  const files = sessionFiles(job, {
    setup: setupFailure && setupReport(setupFailure),
    repair: repair?.request,
  });
  const { isFork } = job.checkout;
  if (isFork)
    files["environment.sh"] = environmentScript({ ...job.policy.env, ...exports }, sandbox.inside.home);
  const hidden = await workspace.hideHarnessFiles();
  await workspace.markStart();
  const skills = await findSkills(job.brief.familiar.skills, skillSourcesOf(job, ask));

  const { hasSystemPrompt } = job.harness.adapter;
  const { system, task, followUp } = writePrompt({
    ...job,
    ...{ files, skills, hidden, hasSystemPrompt },
    inside: sandbox.inside,
    mayChangeBase: job.checkout.mayChangeBase,
    fork: isFork ? { setup: plan.setup } : undefined,
    verify: plan.verify,
    packageHosts: gateway.packageHosts,
  });
  await writeSession(sandbox, { ...files, "system.md": system }, skills);
  for (const [name, bytes] of Object.entries(job.images ?? {}))
    await sandbox.write("session", name, { bytes, isExecutable: false });
  const opening = hasSystemPrompt ? task : `${system}\n\n${task}`;
  return {
    prompt: resume ? followUp : opening,
    system: { text: system, path: `${sandbox.inside.session}/system.md` },
    skills,
  };
}

function modelSettingsOf({ model }: Harness, url: string): LaunchContext["model"] {
  if (!model) return { name: "", api: "openai", url };
  const { name, provider, vendor, effort, contextWindow, listedWindow } = model;
  const smallWindow = listedWindow && listedWindow < SMALLEST_GUESSED_WINDOW ? listedWindow : undefined;
  return { name, api: provider.api, url, vendor, effort, contextWindow: contextWindow ?? smallWindow };
}

/** The files of `/session`, except `system.md`, skills and images. */
export function sessionFiles(
  {
    brief,
    assignment,
    files,
    instructions,
  }: Pick<SolveJob, "brief" | "assignment" | "files" | "instructions">,
  { setup, repair }: { setup?: string; repair?: string } = {},
): Record<string, string> {
  return {
    ...files,
    "brief.json": `${JSON.stringify(brief, null, 2)}\n`,
    "task.md": assignment.text,
    ...(instructions && { "instructions.md": instructions }),
    ...(setup && { "setup.md": setup }),
    ...(repair && { "verify.md": repair }),
    // A contract runtime has no prompt, and knows only of context.md.
    "context.md": [
      files["context.md"],
      setup && `## Setup\n\n${setup}\n`,
      repair && `## Checks that fail\n\n${repair}\n`,
    ]
      .filter(Boolean)
      .join("\n"),
  };
}

async function writeSession(sandbox: Sandbox, files: Record<string, string>, skills: Skill[]): Promise<void> {
  await Promise.all(Object.entries(files).map(([name, content]) => sandbox.write("session", name, content)));
  for (const { name, files = [] } of skills)
    for (const [path, file] of files) await sandbox.write("session", `skills/${name}/${path}`, file);
}

type SkillLocations = {
  harness: ResolvedHarness;
  skillsFolder: string;
  checkout?: SkillSources["repository"];
};

export function skillSourcesOf(
  { harness, skillsFolder, checkout }: SkillLocations,
  ask: QueryHarness,
): SkillSources {
  const declared = harness.skills.map((name) => ({ name, description: "" }));
  const builtIn = async () => [...declared, ...((await DRIVERS[harness.driver].builtInSkills?.(ask)) ?? [])];
  return { folder: skillsFolder, repository: checkout, builtIn };
}

export function harnessQuery(
  sandbox: Sandbox,
  { command, mounts }: Harness,
  until: Pick<ProcessOptions, "deadline" | "signal">,
): QueryHarness {
  return async (args, env) => {
    let printed = "";
    const stdout = (line: string) => {
      if (printed.length < ANSWER_KEPT) printed += `${line}\n`;
    };
    const exit = await sandbox.run({
      command: [...command, ...args],
      env,
      mounts,
      isHarness: true,
      stdout,
      ...until,
    });
    return { ...exit, stdout: printed };
  };
}
