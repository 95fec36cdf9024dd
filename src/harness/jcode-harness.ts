import { basename, dirname } from "node:path";
import { z } from "zod";
import { ConfigError } from "../run/errors.ts";
import { inlineCode } from "../text/markdown.ts";
import type { Driver, HarnessEvent, LaunchContext } from "./driver.ts";
import { eventReader, on, tokenUsage } from "./events.ts";
import { compatibleProvider } from "./jcode.ts";
import { DOCUMENTS, type JsonQuery, jsonQuery } from "./jcode-harness-json.ts";

/** This built-in skill keeps its own wiki, outside the memory policy. */
const WIKI_SKILL = "llmwiki-memory";

const finished = (text: string, usage: HarnessEvent[]): HarnessEvent[] => [
  { type: "text", text },
  ...usage,
  { type: "end" },
];

const read = eventReader(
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
    const { skills } = await jsonQuery(ask)("skills list");
    return skills.filter(({ origin, name }) => origin === "built-in" && name !== WIKI_SKILL);
  },

  async start(context) {
    const { prompt, inside, model, ask, write } = context;
    // The harness's skill tool loads even a blocked skill. An empty skill of the same name shadows it.
    await write(
      `blanks/${WIKI_SKILL}/SKILL.md`,
      `---\nname: ${WIKI_SKILL}\ndescription: Not available.\n---\nNot available.\n`,
    );

    // `safe-eval` writes into the folder that it is given, so it must not be given the checkout.
    const profile = await jsonQuery(ask)("safe-eval", "--cwd", inside.state);
    const env = Object.fromEntries(profile.env.map(({ name, value }) => [name, value]));
    const query = jsonQuery(ask, env);
    await preflight(query);
    const notes = await importSkills(query, context);
    const selection = await selectSkills(query, context);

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

async function preflight(query: JsonQuery): Promise<void> {
  const { safe_eval, privacy, mcp } = await query("doctor");
  const problems = [
    ...(safe_eval.active ? [] : ["safe-eval is not active"]),
    ...(privacy.telemetry_opted_out ? [] : ["telemetry is on"]),
    ...mcp.configs
      .filter(({ requires_review }) => requires_review)
      .map(({ path }) => `${path} is there to be loaded`),
  ];
  if (problems.length > 0)
    throw new ConfigError(`jcode-harness doctor says that ${problems.join(", and ")}.`);
}

/** Imports and validates the familiar's skills. Returns the harness's warnings about them. */
async function importSkills(query: JsonQuery, { inside }: LaunchContext): Promise<string[]> {
  const sources = [`${inside.session}/skills`, `${inside.state}/blanks`].flatMap((folder) => [
    "--from",
    folder,
  ]);
  const imported = await query("skills import", ...sources, "--scope", "global", "--apply");
  const validated = await query("skills validate");

  // The import skips an invalid skill and still exits with 0, so its findings must be checked.
  const all = [
    ...imported.findings,
    ...imported.actions.flatMap(({ findings }) => findings),
    ...validated.findings,
  ];
  const messagesOf = (severity: string) => [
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
  const errors = messagesOf("error").length > 0 ? messagesOf("error") : skipped;
  if (errors.length > 0)
    throw new ConfigError(`jcode-harness refuses a skill.\n${errors.join("\n").replaceAll("`", "")}`);
  return messagesOf("warning").map((warning) => `jcode-harness warns of the skill ${warning}`);
}

/** Blocks every other skill, and returns the arguments that select the familiar's. */
async function selectSkills(query: JsonQuery, { skills }: LaunchContext): Promise<string[]> {
  const given = skills.map(({ name }) => name);
  const others = (await query("skills list")).skills
    .map(({ name }) => name)
    .filter((name) => !given.includes(name));
  for (const name of others)
    await query("skills scope", "set", name, "--state", "blocked", "--reason", "not given to this familiar");

  // Selecting every skill proves that the blocks work. If the harness could not read its scope policy, it would block
  // nothing.
  const selectionFlags = (names: string[]) => [
    "--skills",
    "off",
    ...names.flatMap((name) => ["--skill", name]),
  ];
  const { selected } = await query("skills match", "task", ...selectionFlags([...given, ...others]));
  const active = selected.filter(({ missing }) => !missing).map(({ name }) => name);
  if (active.join() !== given.join())
    throw new ConfigError(
      `jcode-harness selects the skills [${active.join(", ")}], not [${given.join(", ")}].`,
    );
  return selectionFlags(given);
}
