// What a harness is given for one turn: the files of `/session`, its prompt, and its driver's arguments.

import type { ResolvedHarness } from "../config/config.ts";
import { environmentScript } from "../environment/fork-variables.ts";
import { MCP_PATH } from "../gateway/mcp-proxy.ts";
import type { Launch, LaunchContext, QueryHarness } from "../harness/driver.ts";
import { DRIVERS } from "../harness/drivers.ts";
import type { Harness } from "../harness/harness.ts";
import { writePrompt } from "../harness/prompt.ts";
import { findSkills, type SkillSources } from "../harness/skills.ts";
import type { ProcessOptions } from "../sandbox/process.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { Task } from "./job.ts";
import { setupReport } from "./repair-requests.ts";
import type { Prepared } from "./scope.ts";

const ANSWER_KEPT = 4 * 1024 * 1024;

/** For a model that it does not know, a harness assumes a context window of at least this. So it is told of a smaller one. */
const SMALLEST_GUESSED_WINDOW = 200_000;

/** `request` says what to mend, in a turn that is not the first. `resume` is the conversation to go on with. */
type Options = { gatewayUrl: string; request?: string; resume?: string };

/** Fills `/session`, hides what the harness must not load, and has its driver say how to start it. */
export async function openSession(
  attempt: Prepared,
  { gatewayUrl, request, resume }: Options,
): Promise<Launch> {
  const { job, host, harness, sandbox, workspace, gateway, plan, exports, setupFailure, clock, signal } =
    attempt;
  const { task, policy, commits } = job;
  if (!task) throw new Error("A job without a task starts no harness.");
  const { inside } = sandbox;
  const { hasSystemPrompt } = harness.adapter;
  const keepsState = resume !== undefined && harness.adapter.keepsState;
  if (request) await sandbox.empty("out");
  if (request && !keepsState) await sandbox.empty("state");

  const files = sessionFiles(task, { setup: setupFailure && setupReport(setupFailure), repair: request });
  if (commits.isFork) files["environment.sh"] = environmentScript({ ...policy.env, ...exports }, inside.home);
  const hidden = await workspace.hideHarnessFiles();
  await workspace.markStart();
  const ask = harnessQuery(sandbox, harness, { deadline: clock.deadline, signal });
  const checkout = { source: host.source, trusted: commits.trusted };
  const skills = await findSkills(
    task.brief.familiar.skills,
    skillSourcesOf({ ...host, harness, checkout }, ask),
  );
  const prompt = writePrompt({
    ...{ ...task, policy, inside, files, skills, hidden, hasSystemPrompt },
    mayChangeBase: commits.mayChangeBase,
    fork: commits.isFork ? { setup: plan.setup } : undefined,
    verify: plan.verify,
    services: attempt.services,
    canReinstall: (gateway.downloads?.hosts.size ?? 0) > 0,
    packageHosts: gateway.packageHosts,
  });

  const texts = Object.entries({ ...files, "system.md": prompt.system });
  await Promise.all(texts.map(([name, text]) => sandbox.write("session", name, text)));
  for (const { name, files = [] } of skills)
    for (const [path, file] of files) await sandbox.write("session", `skills/${name}/${path}`, file);
  for (const [name, image] of Object.entries(task.images ?? {}))
    await sandbox.write("session", name, { bytes: Buffer.from(image, "base64"), isExecutable: false });

  const opening = hasSystemPrompt ? prompt.task : `${prompt.system}\n\n${prompt.task}`;
  const remoteServers = Object.keys(job.familiar.harness.remoteServers);
  return harness.adapter.start({
    ...{ brief: task.brief, inside, skills, resume, ask, isFork: commits.isFork },
    prompt: resume ? prompt.followUp : opening,
    system: { text: prompt.system, path: `${inside.session}/system.md` },
    model: modelSettingsOf(harness, gatewayUrl),
    mcpServers: harness.mcp_servers,
    mcpUrls: Object.fromEntries(remoteServers.map((name) => [name, gatewayUrl + MCP_PATH + name])),
    async write(name, content) {
      if (keepsState) throw new Error("A driver that keeps its state folder cannot write there.");
      return sandbox.write("state", name, typeof content === "string" ? content : JSON.stringify(content));
    },
  });
}

function modelSettingsOf({ model }: Harness, url: string): LaunchContext["model"] {
  if (!model) return { name: "", api: "openai", url };
  const { directName: name = model.name, provider, vendor, effort, contextWindow, listedWindow } = model;
  const smallWindow = listedWindow && listedWindow < SMALLEST_GUESSED_WINDOW ? listedWindow : undefined;
  return { name, api: provider.api, url, vendor, effort, contextWindow: contextWindow ?? smallWindow };
}

/** The files of `/session`, except `system.md`, skills and images. */
export function sessionFiles(
  { brief, assignment, files, instructions }: Task,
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
      files["escalation.md"] && `## Earlier attempts\n\n${files["escalation.md"]}\n`,
      repair && `## Checks that fail\n\n${repair}\n`,
    ]
      .filter(Boolean)
      .join("\n"),
  };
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
