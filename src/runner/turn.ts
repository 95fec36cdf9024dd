import type { HarnessEntry } from "../config/schema.ts";
import { runSurrounded } from "../environment/shell.ts";
import { modelVariables } from "../gateway/apis.ts";
import { LimitReached } from "../gateway/budget.ts";
import { crashResult, type HarnessResult, type Launch, type QueryHarness } from "../harness/driver.ts";
import { DRIVERS } from "../harness/drivers.ts";
import type { Harness } from "../harness/harness.ts";
import { Printout } from "../harness/printout.ts";
import { writePrompt } from "../harness/prompt.ts";
import { type HarnessReport, readOut, readReport } from "../harness/report.ts";
import { findSkills, type Skill, type SkillSources } from "../harness/skills.ts";
import { Transcript } from "../harness/transcript.ts";
import { failure, type Verdict } from "../run/outcome.ts";
import type { GatewayAddress } from "../sandbox/backend.ts";
import type { ProcessOptions } from "../sandbox/process.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { setupReport } from "./commands.ts";
import type { Prepared, SolveJob } from "./job.ts";
import { surroundingsOf } from "./sandboxes.ts";
import { gitEnvironment } from "./workspace.ts";

export type Turn = Omit<HarnessReport, "question"> & { verdict: Verdict; mayRetry?: boolean };

const ANSWER_KEPT = 4 * 1024 * 1024;
const WRONG_OPTION = /(unknown|unrecognized|unexpected) (option|argument|subcommand|flag)/i;

/** Starts the harness once, and reads what it says. `repair` tells it which checks its last turn's work has failed. */
export async function takeTurn(attempt: Prepared<SolveJob>, repair?: string): Promise<Turn> {
  const { job, sandbox, workspace, gateway, deadline, signal } = attempt;
  const { brief, harness } = job;
  const ask = harnessQuery(sandbox, harness, { deadline, signal });
  if (repair) await sandbox.resetHarnessFolders();
  const setup = attempt.setupFailure && setupReport(attempt.setupFailure);
  const session = sessionFiles(job, { setup, repair });
  await workspace.hideHarnessFiles();
  await workspace.markStart();
  const skills = await findSkills(brief.familiar.skills, skillSourcesOf(job, ask));
  await writeSession(sandbox, session, skills);

  await using exposed = await sandbox.expose(gateway.serverFor("harness"));
  const api = harness.model?.provider.api;
  const launch = await harness.adapter.start({
    brief,
    prompt: writePrompt({
      assignment: job.assignment,
      brief,
      inside: sandbox.inside,
      files: session,
      skills,
      hosts: job.policy["network.run"],
      packageHosts: gateway.packageHosts,
    }),
    inside: sandbox.inside,
    model: { name: harness.model?.name ?? "", api: api ?? "openai", url: exposed.url },
    skills,
    mcpServers: harness.mcp_servers,
    write: (name, content) =>
      sandbox.write("state", name, typeof content === "string" ? content : JSON.stringify(content)),
    ask,
  });

  job.emit({ type: "stage", text: `${repair ? "repair" : "harness"}: ${harness.driver}` });
  const env = {
    ...gitEnvironment(job.checkout, sandbox.inside),
    ...(api && modelVariables(exposed.url, api)),
    ...launch.env,
  };
  const { mayRetry, reported, ...result } = await runHarness({ ...launch, env }, exposed, attempt);
  const { question, ...said } = await readReport(reported, (name) => readOut(sandbox.host.out, name));
  const verdict: Verdict =
    question && result.status !== "failed" ? { status: "question", text: question } : result;
  return { ...said, notes: [...(launch.notes ?? []), ...said.notes], verdict, mayRetry };
}

async function runHarness(
  launch: Launch,
  exposed: GatewayAddress,
  { job, sandbox, gateway, exports, deadline, signal }: Prepared,
): Promise<HarnessResult> {
  const { command, mounts, adapter } = job.harness;
  const transcript = launch.read && new Transcript(launch.read, job.emit);
  const printout = new Printout(job.emit);
  const atLimit = (cause: string) => ({ ...failure(cause), isAtLimit: true });

  const ended = await runSurrounded(sandbox, surroundingsOf(job, exports), {
    command: [...command, ...launch.args],
    ...{ env: launch.env, stdin: launch.stdin, mounts, isHarness: true, gateway: exposed, deadline },
    stdout: (line, isWhole) => (transcript ?? printout).addLine(line, isWhole),
    signal: AbortSignal.any([signal, gateway.budget.signal]),
  })
    .catch((error) => {
      if (error instanceof LimitReached) return error;
      throw error;
    })
    .finally(() => printout.flush());
  if (ended instanceof LimitReached) return atLimit(ended.message);
  const exit = { ...ended, output: printout.end + ended.output };
  if (exit.timedOut)
    return atLimit(
      `The harness was stopped at its time limit of ${job.policy["limits.timeout"]}. It is \`limits.timeout\` in the policy.`,
    );

  const fromOutput = transcript?.result(exit) ?? crashResult(exit);
  if (
    adapter.testedWith &&
    fromOutput.status === "failed" &&
    gateway.budget.usage.requests === 0 &&
    WRONG_OPTION.test(exit.output)
  )
    return failure(
      `This version of ${adapter.program} does not take its driver's options. The driver is for ${adapter.testedWith}.`,
      exit.output,
    );

  const result =
    (await launch.conclude?.({ exit, result: fromOutput }, (name) => readOut(sandbox.host.out, name))) ??
    fromOutput;
  const modelFailure = gateway.model?.lastFailure;
  if (modelFailure === undefined) return result;
  return {
    ...failure("The model's provider gave an error.", modelFailure),
    mayRetry: result.mayRetry,
    reported: result.reported,
  };
}

/** The files of `/session`, besides skills. */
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

type Library = { harness: HarnessEntry; skillsFolder: string; checkout?: SkillSources["repository"] };

export function skillSourcesOf(
  { harness, skillsFolder, checkout }: Library,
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
