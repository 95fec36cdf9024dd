import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { copyRepository } from "../git/local-repository.ts";
import type { Ask } from "../harness/driver.ts";
import { jsonQuery } from "../harness/jcode-harness-json.ts";
import { findSkills, type SkillSources, skillListers } from "../harness/skills.ts";
import { AsyncDisposableStack, handOver } from "../host/disposal.ts";
import { messageOf } from "../host/errors.ts";
import { asker, skillSourcesOf } from "../runner/turn.ts";
import { openSandbox } from "../sandbox/sandbox.ts";
import { cut } from "../text/markdown.ts";
import { type Local, type LocalOptions, locally } from "./locally.ts";
import { print, table } from "./output.ts";

const PATIENCE_MS = 2 * 60_000;
const DESCRIPTION_LENGTH = 70;

export async function list(options: LocalOptions): Promise<void> {
  await using here = await open(options);
  const skills = [];
  for (const listing of skillListers(here)) {
    for (const { name, origin, read } of await listing()) {
      const description = await read().then(
        (skill) => skill.description,
        () => "(invalid: see familiard skills doctor)",
      );
      skills.push({ name, origin, isGiven: here.familiar.skills.includes(name), description });
    }
  }
  const found = skills.filter(
    ({ name }, index, all) => all.findIndex((other) => other.name === name) === index,
  );
  const rows = found.map(({ name, origin, isGiven, description }) => [
    name,
    origin,
    isGiven ? "yes" : "no",
    cut(description, DESCRIPTION_LENGTH),
  ]);
  print(options, found, () =>
    rows.length > 0
      ? table([["NAME", "FROM", "GIVEN", "DESCRIPTION"], ...rows])
      : `There is no skill. Put one in ${here.folder}/NAME/SKILL.md.`,
  );
}

export async function show(name: string, options: LocalOptions): Promise<void> {
  await using here = await open(options);
  for (const { files, ...skill } of await findSkills([name], here)) {
    const own = files?.get("SKILL.md")?.bytes;
    const builtIn = async () =>
      here.question ? (await here.question("skills show", name)).content : "It is built into the harness.";
    const content = own ? new TextDecoder().decode(own) : await builtIn();
    print(options, { ...skill, content }, () => `${name}, from: ${skill.origin}\n\n${content.trimEnd()}`);
  }
}

export async function doctor(options: LocalOptions): Promise<void> {
  await using here = await open(options);
  const present = (
    await Promise.all(
      skillListers(here)
        .slice(0, 2)
        .map((listing) => listing()),
    )
  ).flat();
  const checks: { name: string; fault?: string }[] = [];
  for (const name of new Set([...here.familiar.skills, ...present.map((skill) => skill.name)]))
    checks.push({ name, fault: await findSkills([name], here).then(() => undefined, messageOf) });

  const report = await here.question?.("skills doctor");
  for (const { name, status } of report?.builtins ?? [])
    checks.push({
      name: `${name} (built-in)`,
      fault: status === "ok" ? undefined : `jcode-harness says that it is ${status}.`,
    });

  const lines = checks.map(({ name, fault }) => (fault ? `FAIL  ${name}: ${fault}` : `ok    ${name}`));
  print(options, checks, () => lines.join("\n") || "There is no skill to check.");
  if (checks.some(({ fault }) => fault)) process.exitCode = 1;
}

export async function wikiBridge(options: LocalOptions): Promise<void> {
  await using here = await open(options);
  if (!here.question)
    throw new Error(`Only jcode-harness has this, and it is not the harness of ${here.familiar.id}.`);
  const bridge = await here.question("skills llmwiki-bridge");
  const note = `No run is given ${bridge.skill}: what it kept would be outside the memory policy.`;
  print(
    options,
    bridge,
    () => `${table(bridge.commands.map(({ name, purpose }) => [name, purpose]))}\n\n${note}`,
  );
}

/** The places where a familiar's skills are. The harness is asked for its own in a sandbox, and only when they are needed. */
export async function openSkillSources(local: Local, checkout?: SkillSources["repository"]) {
  await using resources = new AsyncDisposableStack();
  const source = join(local.folder, "empty");
  await mkdir(source);
  const sandbox = resources.use(
    await openSandbox({ backend: await local.startBackend(), root: join(local.folder, "asking"), source }),
  );

  const ask: Ask = async (...question) =>
    asker(sandbox, await local.findHarness(), { deadline: Date.now() + PATIENCE_MS, signal: local.signal })(
      ...question,
    );
  const { harness } = local.familiar;
  const sources = skillSourcesOf({ harness, skillsFolder: local.config.skills, checkout }, ask);
  return handOver(resources, {
    ...sources,
    question: harness.driver === "jcode-harness" ? jsonQuery(ask) : undefined,
  });
}

async function open(options: LocalOptions) {
  await using resources = new AsyncDisposableStack();
  const local = resources.use(await locally(options));
  const copying = copyRepository(options.repo ?? ".", local.folder);
  const repository = await (options.repo === undefined ? copying.catch(() => undefined) : copying);
  const sources = resources.use(
    await openSkillSources(local, repository && { source: repository.source, trusted: repository.head }),
  );
  return handOver(resources, { ...sources, familiar: local.familiar });
}
