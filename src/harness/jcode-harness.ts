import { basename, dirname } from "node:path";
import { z } from "zod";
import { ConfigError } from "../run/errors.ts";
import { inlineCode } from "../text/markdown.ts";
import type { Driver, HarnessEvent, LaunchContext } from "./driver.ts";
import { on, reader, tokenUsage } from "./events.ts";
import { compatibleProvider } from "./jcode.ts";
import { DOCUMENTS, type Question, questioner } from "./jcode-harness-json.ts";

/** It keeps a wiki of its own, which no memory policy would govern. */
const WIKI_SKILL = "llmwiki-memory";

const finished = (text: string, usage: HarnessEvent[]): HarnessEvent[] => [
  { type: "text", text },
  ...usage,
  { type: "end" },
];

const read = reader(
  on("done", { text: z.string(), usage: tokenUsage }, ({ text, usage }) => finished(text, usage)),
  // What `run --json` prints.
  (json) => {
    const { data } = DOCUMENTS.run.safeParse(json);
    return data && finished(data.text, tokenUsage.parse(data.usage));
  },
);

/** chapzin/jcode-harness. */
export const jcodeHarness: Driver = {
  program: "jcode-harness",
  testedWith: "0.11.4",
  installHint: "Build it from github.com/chapzin/jcode-harness.",
  apis: ["anthropic", "openai"],
  hidden: [".jcode", ".claude", ".mcp.json"],
  scratch: [".jcode/skills.scope.json"],

  async builtInSkills(ask) {
    const { skills } = await questioner(ask)("skills list");
    return skills.filter(({ origin, name }) => origin === "built-in" && name !== WIKI_SKILL);
  },

  async start(session) {
    const { prompt, inside, model, ask, write } = session;
    // Its own tool loads even a blocked skill, but one of the same name takes that skill's place.
    await write(
      `blanks/${WIKI_SKILL}/SKILL.md`,
      `---\nname: ${WIKI_SKILL}\ndescription: Not available.\n---\nNot available.\n`,
    );

    // `safe-eval` writes into the folder that it is given, so that is never the checkout.
    const profile = await questioner(ask)("safe-eval", "--cwd", inside.state);
    const env = Object.fromEntries(profile.env.map(({ name, value }) => [name, value]));
    const question = questioner(ask, env);
    await preflight(question);
    const notes = await bringInSkills(question, session);
    const selection = await selectSkills(question, session);

    const route = compatibleProvider(model);
    return {
      args: [
        "run",
        "--ndjson",
        "--cwd",
        inside.workspace,
        "--provider",
        route.provider,
        "--model",
        model.name,
        ...selection,
        "--",
        prompt,
      ],
      env: { ...env, ...route.env },
      notes,
      read,
    };
  },
};

async function preflight(question: Question): Promise<void> {
  const { safe_eval, privacy, mcp } = await question("doctor");
  const faults = [
    ...(safe_eval.active ? [] : ["safe-eval is not active"]),
    ...(privacy.telemetry_opted_out ? [] : ["telemetry is on"]),
    ...mcp.configs
      .filter(({ requires_review }) => requires_review)
      .map(({ path }) => `${path} is there to be loaded`),
  ];
  if (faults.length > 0) throw new ConfigError(`jcode-harness doctor says that ${faults.join(", and ")}.`);
}

/** Returns its warnings. */
async function bringInSkills(question: Question, { inside }: LaunchContext): Promise<string[]> {
  const sources = [`${inside.session}/skills`, `${inside.state}/blanks`].flatMap((folder) => [
    "--from",
    folder,
  ]);
  const imported = await question("skills import", ...sources, "--scope", "global", "--apply");
  const validated = await question("skills validate");

  // An invalid skill is only skipped by the import, which still exits 0.
  const all = [
    ...imported.findings,
    ...imported.actions.flatMap(({ findings }) => findings),
    ...validated.findings,
  ];
  const said = (severity: string) => [
    ...new Set(
      all
        .filter(
          (finding) =>
            finding.severity === severity &&
            !finding.path.startsWith("<builtin>") &&
            finding.code !== "source-missing",
        )
        .map(
          ({ path, message }) =>
            `${inlineCode(basename(path.endsWith(".md") ? dirname(path) : path))}: ${inlineCode(message)}`,
        ),
    ),
  ];
  const skipped = imported.actions
    .filter(({ applied }) => !applied)
    .map(({ source_path, action, reason }) => `${basename(source_path)}: ${reason ?? action}`);
  const errors = said("error").length > 0 ? said("error") : skipped;
  if (errors.length > 0)
    throw new ConfigError(`jcode-harness refuses a skill.\n${errors.join("\n").replaceAll("`", "")}`);
  return said("warning").map((warning) => `jcode-harness warns of the skill ${warning}`);
}

/** Blocks every other skill, and returns the arguments that select the familiar's. */
async function selectSkills(question: Question, { skills }: LaunchContext): Promise<string[]> {
  const given = skills.map(({ name }) => name);
  const others = (await question("skills list")).skills
    .map(({ name }) => name)
    .filter((name) => !given.includes(name));
  for (const name of others)
    await question(
      "skills scope",
      "set",
      name,
      "--state",
      "blocked",
      "--reason",
      "not given to this familiar",
    );

  // Asking for all of them shows that the blocks hold: a policy that it cannot read would block nothing.
  const selecting = (names: string[]) => ["--skills", "off", ...names.flatMap((name) => ["--skill", name])];
  const { selected } = await question("skills match", "task", ...selecting([...given, ...others]));
  const got = selected.filter(({ missing }) => !missing).map(({ name }) => name);
  if (got.join() !== given.join())
    throw new ConfigError(`jcode-harness selects the skills [${got.join(", ")}], not [${given.join(", ")}].`);
  return selecting(given);
}
