// `familiard skills`.

import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { copyRepository } from "../git/local-repository.ts";
import type { QueryHarness } from "../harness/driver.ts";
import { jsonQuery } from "../harness/jcode-harness-json.ts";
import { findSkills, type SkillSources, skillListers } from "../harness/skills.ts";
import { AsyncDisposableStack, transferResources } from "../host/disposal.ts";
import { messageOf } from "../host/errors.ts";
import { harnessQuery, skillSourcesOf } from "../runner/session.ts";
import { openSandbox } from "../sandbox/sandbox.ts";
import { cut } from "../text/markdown.ts";
import { type LocalContext, type LocalOptions, openLocalContext } from "./local-context.ts";
import { print, table } from "./output.ts";

const HARNESS_TIMEOUT_MS = 2 * 60_000;
const DESCRIPTION_LENGTH = 70;

export async function list(options: LocalOptions): Promise<void> {
  await using sources = await openContext(options);
  const skills = [];
  for (const lister of skillListers(sources)) {
    for (const { name, origin, read } of await lister()) {
      const description = await read().then(
        (skill) => skill.description,
        () => "(invalid: see familiard skills doctor)",
      );
      skills.push({ name, origin, isGiven: sources.familiar.skills.includes(name), description });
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
      : "There is no skill. Put NAME/SKILL.md in `skills` beside familiard.yml, or in the repository's .github/skills.",
  );
}

export async function show(name: string, options: LocalOptions): Promise<void> {
  await using sources = await openContext(options);
  for (const { files, ...skill } of await findSkills([name], sources)) {
    const skillFile = files?.get("SKILL.md")?.bytes;
    const builtIn = async () =>
      sources.jcodeQuery
        ? (await sources.jcodeQuery("skills show", name)).content
        : "It is built into the harness.";
    const content = skillFile ? new TextDecoder().decode(skillFile) : await builtIn();
    print(options, { ...skill, content }, () => `${name}, from: ${skill.origin}\n\n${content.trimEnd()}`);
  }
}

export async function doctor(options: LocalOptions): Promise<void> {
  await using sources = await openContext(options);
  // The first two listers are the skills folder and the repository. The third has the built-in skills.
  const present = (
    await Promise.all(
      skillListers(sources)
        .slice(0, 2)
        .map((lister) => lister()),
    )
  ).flat();
  const checks: { name: string; fault?: string }[] = [];
  for (const name of new Set([...sources.familiar.skills, ...present.map((skill) => skill.name)]))
    checks.push({ name, fault: await findSkills([name], sources).then(() => undefined, messageOf) });

  const report = await sources.jcodeQuery?.("skills doctor");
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
  await using sources = await openContext(options);
  if (!sources.jcodeQuery)
    throw new Error(`Only jcode-harness has this, and it is not the harness of ${sources.familiar.id}.`);
  const bridge = await sources.jcodeQuery("skills llmwiki-bridge");
  const note = `No run is given ${bridge.skill}: what it kept would be outside the memory policy.`;
  print(
    options,
    bridge,
    () => `${table(bridge.commands.map(({ name, purpose }) => [name, purpose]))}\n\n${note}`,
  );
}

/**
 * Opens the sources of a familiar's skills. The harness is started, in a sandbox, only if its built-in skills are
 * needed.
 */
export async function openSkillSources(local: LocalContext, checkout?: SkillSources["repository"]) {
  await using resources = new AsyncDisposableStack();
  const source = join(local.folder, "empty");
  await mkdir(source);
  const sandbox = resources.use(
    await openSandbox({ backend: await local.startBackend(), root: join(local.folder, "asking"), source }),
  );

  const ask: QueryHarness = async (...args) =>
    harnessQuery(sandbox, await local.findHarness(), {
      deadline: Date.now() + HARNESS_TIMEOUT_MS,
      signal: local.signal,
    })(...args);
  const { harness } = local.familiar;
  const sources = skillSourcesOf({ harness, skillsFolder: local.config.skills, checkout }, ask);
  return transferResources(resources, {
    ...sources,
    jcodeQuery: harness.driver === "jcode-harness" ? jsonQuery(ask) : undefined,
  });
}

async function openContext(options: LocalOptions) {
  await using resources = new AsyncDisposableStack();
  const local = resources.use(await openLocalContext(options));
  const copying = copyRepository(options.repo ?? ".", local.folder);
  const repository = await (options.repo === undefined ? copying.catch(() => undefined) : copying);
  const sources = resources.use(
    await openSkillSources(local, repository && { source: repository.source, trusted: repository.head }),
  );
  return transferResources(resources, { ...sources, familiar: local.familiar });
}
