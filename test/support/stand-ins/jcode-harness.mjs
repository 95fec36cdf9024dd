// Behaves as jcode-harness 0.11.4 was seen to, as far as familiard looks.

import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { argv, converse, emit, optionsNamed, usage } from "./agent.mjs";

const {
  JCODE_HOME: home = "/nowhere",
  JCODE_SAFE_EVAL,
  JCODE_NO_TELEMETRY,
  JCODE_OPENAI_COMPAT_API_BASE,
} = process.env;
const SCOPE = ".jcode/skills.scope.json";

const namesIn = (folder) => (existsSync(folder) ? readdirSync(folder) : []);
const skillOf = (origin) => (name) => ({
  name,
  origin,
  description: `About ${name}.`,
  path: `${home}/skills/${name}/SKILL.md`,
  allowed_tools: null,
});
const imported = () => namesIn(`${home}/skills`).map(skillOf("global"));
const builtIn = ["karpathy-guidelines", "llmwiki-memory"].map(skillOf("built-in"));
const skills = () => [...new Map([...builtIn, ...imported()].map((skill) => [skill.name, skill])).values()];
const blocked = () => (existsSync(SCOPE) ? JSON.parse(readFileSync(SCOPE, "utf8")) : []);

const REPORTS = {
  "safe-eval"() {
    const [root] = optionsNamed("--cwd");
    const jcode_home = `${root}/.jcode/safe-eval/home`;
    mkdirSync(jcode_home, { recursive: true });
    const env = Object.entries({ JCODE_HOME: jcode_home, JCODE_SAFE_EVAL: "1", JCODE_NO_TELEMETRY: "1" }).map(
      ([name, value]) => ({ name, value }),
    );
    return { profile: "safe-eval", root, jcode_home, runtime_dir: jcode_home, env, disabled_surfaces: [] };
  },
  doctor: () => ({
    status: "warn",
    jcode_home: { path: home },
    safe_eval: { active: JCODE_SAFE_EVAL === "1" },
    privacy: { telemetry_opted_out: JCODE_NO_TELEMETRY === "1" },
    skills: { status: "ok", builtins: 2, loaded: 2 },
    mcp: {
      configs: [".jcode/mcp.json", ".claude/mcp.json"].map((path) => ({
        scope: "project",
        path,
        exists: existsSync(path),
        requires_review: existsSync(path),
      })),
    },
    recommendations: [],
  }),
  "skills import"() {
    const sources = optionsNamed("--from");
    for (const folder of sources.filter(existsSync)) cpSync(folder, `${home}/skills`, { recursive: true });
    const findings = sources
      .filter((path) => !existsSync(path))
      .map((path) => ({ severity: "warning", code: "source-missing", path, message: "No such source" }));
    return {
      status: "ok",
      dry_run: false,
      target: { scope: "global", path: home },
      copied: imported().length,
      errors: 0,
      findings,
      actions: [],
    };
  },
  "skills validate"() {
    const risky = imported().filter(({ path }) => readFileSync(path, "utf8").includes("| sh"));
    const findings = risky.map(({ path }) => ({
      severity: "warning",
      code: "pipe-to-shell",
      path,
      message: "It may pipe a download into a shell",
    }));
    return {
      status: "ok",
      checked: skills().length,
      errors: 0,
      warnings: findings.length,
      findings,
      skills: [],
    };
  },
  "skills list": () => ({ skills: skills() }),
  "skills show": () => ({ ...skills().find(({ name }) => name === argv[2]), content: "# Karpathy" }),
  "skills doctor": () => ({
    skills_loaded: 2,
    builtins: builtIn.map((skill) => ({ ...skill, status: "ok" })),
    duplicates: [],
    skills: skills(),
  }),
  "skills llmwiki-bridge": () => ({
    ...{ skill: "llmwiki-memory", kind: "preview", network_required: false, recommended_flow: [] },
    permission_boundary: { default: "read", writes: "ask", secrets: "never" },
    commands: [{ name: "wiki_query", purpose: "Ask the wiki", when_to_use: "Early", mcp_tool: "wiki_query" }],
  }),
  "skills scope"() {
    mkdirSync(".jcode", { recursive: true });
    writeFileSync(SCOPE, JSON.stringify([...blocked(), argv[3]]));
    return { policy_path: SCOPE, exists: true, policy: { version: 1, default_state: "visible", skills: [] } };
  },
  "skills match": () => ({
    ...{ goal: argv[2], mode: "off" },
    selected: optionsNamed("--skill")
      .filter((name) => !blocked().includes(name))
      .map((name) => ({ name })),
    policy: { policy_path: SCOPE, policy_exists: true, selected: [], skipped: [] },
  }),
};

if (argv[0] === "run") {
  emit({ type: "start" });
  const prompt = [argv.at(-1), ...optionsNamed("--skill").map((name) => `Skill: ${name}`)].join("\n");
  const text = await converse(JCODE_OPENAI_COMPAT_API_BASE, prompt, {
    loads: [".jcode/prompt-overlay.md", ".claude/skills/other/SKILL.md"],
  });
  emit({ type: "done", text, usage });
} else {
  console.log(JSON.stringify((REPORTS[argv[0]] ?? REPORTS[`skills ${argv[1]}`])(), null, 2));
}
