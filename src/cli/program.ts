import { readFileSync } from "node:fs";
import { Command, InvalidArgumentError, Option } from "commander";
import { messageOf } from "../host/errors.ts";
import { LISTED_STATES } from "../store/run-index.ts";
import { terminalSafe } from "./output.ts";

const { version, description } = JSON.parse(
  readFileSync(new URL("../../package.json", import.meta.url), "utf8"),
);

// Each command's module is imported on demand, so that --help is quick and `serve` never loads the simulator.
export const program = new Command("familiard")
  .description(description)
  .version(version)
  .showHelpAfterError();

program
  .command("demo")
  .description("watch a familiar at work, against a simulated GitHub and a scripted model")
  .addOption(
    new Option("--harness <name>", "the agent program to run")
      .choices(["example", "codex"])
      .default("example"),
  )
  .option("--serve", "go on afterwards, with the dashboard open")
  .option("--verbose", "also show each run's brief, and the commands of its harness")
  .action(async (options) => (await import("./demo/command.ts")).demo(options));

program
  .command("init")
  .description("register a GitHub App, and write .env and familiard.yml in this folder")
  .option("--public-url <url>", "where GitHub and people reach this server")
  .option(
    "--webhook-proxy-url <url>",
    "a relay such as a smee channel, for a machine that GitHub cannot reach",
  )
  .option("--org <name>", "register it for an organisation (default: your own account)")
  .option("--github-url <url>", "for Enterprise Server (default: https://github.com)")
  .option("--name <name>", "the App's name, which must be free on GitHub")
  .option("--public", "let other accounts install it")
  .option("--familiar <id>", "what your familiar answers to after an @ (default: cody)")
  .option("--harness <name>", "its harness (default: the first that is installed)")
  .option("--model <provider/model>", "its model")
  .option("--packages", "let a harness add dependencies, by setting network.packages")
  .option("--port <port>", "for the page that starts the registration (default: any free one)", parseCount)
  .option("--yes", "ask nothing, and take the defaults")
  .option("--force", "overwrite the files")
  .action(async (options) => (await import("./init.ts")).init(options));

/** Adds a command that takes `--config`. */
const addCommand = (parent: Command, usage: string, summary: string) =>
  parent
    .command(usage)
    .description(summary)
    .option("--config <file>", "the operator's configuration (default: ./familiard.yml)");

/** Adds a command that takes `--config` and `--json`. */
const addJsonCommand = (parent: Command, usage: string, summary: string) =>
  addCommand(parent, usage, summary).option("--json", "print JSON");

addJsonCommand(program, "doctor", "check everything that serve needs, and say how to mend what is wrong")
  .option("--deep", "also have each familiar fix a small fault with its real model, which costs money")
  .action(async (options) => (await import("./doctor.ts")).doctor(options));

addCommand(program, "serve", "receive GitHub's deliveries and carry out runs")
  .addOption(new Option("--role <role>", "do only one half of the work").choices(["web", "worker"]))
  .action(async (options) => (await import("./serve.ts")).serve(options));

/** Adds a command that works with one familiar on this machine. */
const addLocalCommand = (parent: Command, usage: string, summary: string) =>
  addJsonCommand(parent, usage, summary)
    .option("--familiar <id>", "which familiar (default: the first)")
    .option("--harness <name>", "use this harness; with --model, no configuration is needed")
    .option("--model <provider/model>", "use this model");

addLocalCommand(
  program,
  "run [task...]",
  "carry out a task on a local repository, and leave a branch there; - reads it from standard input",
)
  .option("--repo <folder>", "the repository (default: this one)")
  .option("--brief <file>", "a session brief, in place of a task")
  .option("--dry-run", "print the brief and the prompt, and run nothing")
  .option("--setup-only", "set the repository up and show how its work is checked, with no model")
  .option("--print-policy", "with --setup-only: print what auto found as a familiars.yml")
  .action(async (words, options) => (await import("./run.ts")).run(words, options));

addJsonCommand(
  program,
  "verify",
  "run a local branch's tests, and say what they show; it needs no model or configuration",
)
  .option("--repo <folder>", "the repository (default: this one)")
  .option("--base <ref>", "what to compare with (default: the default branch)")
  .option("--verbose", "also show each command's output")
  .action(async (options) => (await import("./verify.ts")).verify(options));

addJsonCommand(program, "eval", "replay a clone's past fixes with each familiar, and say how they did")
  .option("--repo <folder>", "the repository (default: this one)")
  .option(
    "--familiar <id>",
    "which familiar; repeat it for several (default: all)",
    (id, ids: string[] = []) => [...ids, id],
  )
  .option("--harness <name>", "use this harness; with --model, no configuration is needed")
  .option("--model <provider/model>", "use this model")
  .option("--limit <count>", "how many tasks (default: 20, or all of a file's)", parseCount)
  .option("--tasks <file>", "take the tasks from a file in SWE-bench's format")
  .option("--export <file>", "only write the tasks to such a file, which needs no model")
  .option(
    "--budget <dollars>",
    "the most to spend in all (default: 3 times the number of attempts)",
    parseDollars,
  )
  .option(
    "--concurrency <count>",
    "how many attempts at once (default: 2, or the configuration's)",
    parseCount,
  )
  .option("--html <file>", "where to write the report's page")
  .option("--fresh", "ignore what an earlier eval has found and paid for")
  .option("--verbose", "also show each command's output")
  .option("--yes", "do not ask before spending")
  .action(async (options) => (await import("./eval.ts")).evaluate(options));

const runs = program.command("runs").description("see and steer runs");
const loadRuns = () => import("./runs.ts");

addJsonCommand(runs, "list", "list them, newest first")
  .option("--repo <owner/name>", "only this repository's")
  .option("--familiar <id>", "only this familiar's")
  .addOption(new Option("--state <state>", "only those in this state").choices(LISTED_STATES))
  .option("--search <words>", "words of the title, an issue's number, or who asked")
  .option("--limit <count>", "how many", parseCount, 30)
  .action(async (options) => (await loadRuns()).list(options));
addJsonCommand(runs, "start <task...>", "have the server carry out a task; - reads it from standard input")
  .requiredOption("--repo <owner/name>", "the repository")
  .option("--familiar <id>", "which familiar (default: the first)")
  .option("--base <branch>", "the branch that the work is for")
  .action(async (words, options) => (await loadRuns()).start(words, options));
addJsonCommand(runs, "answer <id> <answer...>", "answer its question, or ask for changes to its plan").action(
  async (id, words, options) => (await loadRuns()).answer(id, words, options),
);
addJsonCommand(runs, "show <id>", "show one, with its result and its diff").action(async (id, options) =>
  (await loadRuns()).show(id, options),
);
addJsonCommand(runs, "logs <id>", "print its log")
  .option("-f, --follow", "go on until it ends")
  .action(async (id, options) => (await loadRuns()).logs(id, options));
for (const [verb, summary] of [
  ["cancel", "stop it"],
  ["retry", "run its request again"],
  ["release", "publish the change that is held"],
] as const)
  addJsonCommand(runs, `${verb} <id>`, summary).action(async (id, options) =>
    (await loadRuns()).act(verb, id, options),
  );

const skills = program.command("skills").description("see and check the skills that a familiar can be given");
const loadSkills = () => import("./skills.ts");
const addSkillsCommand = (usage: string, summary: string) =>
  addLocalCommand(skills, usage, summary).option(
    "--repo <folder>",
    "also look in this repository (default: this one, if any)",
  );

addSkillsCommand("list", "list them, and where each comes from").action(async (options) =>
  (await loadSkills()).list(options),
);
addSkillsCommand("show <name>", "print one").action(async (name, options) =>
  (await loadSkills()).show(name, options),
);
addSkillsCommand("doctor", "check that each is there and valid").action(async (options) =>
  (await loadSkills()).doctor(options),
);
addSkillsCommand("llmwiki-bridge", "show the commands of jcode-harness's wiki skill").action(
  async (options) => (await loadSkills()).wikiBridge(options),
);

const memory = program.command("memory").description("see and govern what familiars remember");
const loadMemory = () => import("./memory.ts");

addJsonCommand(
  memory,
  "list [where]",
  "list entries and denials: all, or those of OWNER/REPO or under a key prefix",
)
  .option("--pending", "only what is waiting for approval")
  .action(async (where, options) => (await loadMemory()).list(where, options));
addJsonCommand(memory, "show <id-or-key>", "show an entry's text, and where it came from").action(
  async (target, options) => (await loadMemory()).show(target, options),
);
addJsonCommand(
  memory,
  "add <key> <text...>",
  "store an approved entry; put -- before a text that starts with -",
).action(async (key, words, options) => (await loadMemory()).add(key, words, options));
for (const [verb, argument, summary] of [
  ["approve", "<id-or-key>", "let runs read a proposal"],
  ["reject", "<id-or-key>", "erase a proposal"],
  ["forget", "<id-or-key>", "erase a key, or all under a prefix that ends with /, and deny it"],
  ["confirm", "<id-or-key>", "say that a stale entry is still true"],
  ["allow", "<key>", "lift the denial that forget made"],
] as const) {
  addJsonCommand(memory, `${verb} ${argument}`, summary).action(async (target, options) =>
    (await loadMemory()).decide(verb, target, options),
  );
}
addCommand(memory, "export [file]", "write all entries and denials as JSON").action(async (file, options) =>
  (await loadMemory()).exportTo(file, options),
);
addJsonCommand(memory, "import <file>", "add an export to the store: all of it, or nothing").action(
  async (file, options) => (await loadMemory()).importFrom(file, options),
);

const cache = program.command("cache").description("see and remove this worker's snapshots");
const loadCache = () => import("./cache.ts");

addJsonCommand(cache, "list", "list them, most recently used first").action(async (options) =>
  (await loadCache()).list(options),
);
addJsonCommand(cache, "clear [owner/repo]", "remove all of them, or one repository's").action(
  async (name, options) => (await loadCache()).clear(name, options),
);

const config = program.command("config").description("check configuration, and see the policy in force");
const loadConfig = () => import("./config.ts");

addCommand(config, "check [file]", "validate familiard.yml or a familiars.yml")
  .addOption(
    new Option("--as <kind>", "whose file it is (default: by its name)").choices([
      "operator",
      "installation",
      "repository",
    ]),
  )
  .action(async (file, options) => (await loadConfig()).check(file, options));
addJsonCommand(
  config,
  "explain <owner/repo>",
  "print each setting in force, with the layer that set it, and how work is checked",
)
  .option("--print-policy", "print what auto finds as a familiars.yml")
  .action(async (name, options) => (await loadConfig()).explain(name, options));
addCommand(
  config,
  "detach <owner>",
  "go on without an account's .github repository, once it cannot be read",
).action(async (owner, options) => (await loadConfig()).detach(owner, options));

addJsonCommand(program, "audit", "list the latest changes, oldest first")
  .option("--person <login>", "only what they did")
  .option("--action <action>", "only such actions, as in run.released or memory")
  .option("--repo <owner/name>", "only this repository's")
  .option("--limit <count>", "how many", parseCount, 100)
  .action(async (options) => (await import("./audit.ts")).audit(options));

addJsonCommand(
  program,
  "backup <file>",
  "copy the store and its blobs, also while serve runs; - is standard output",
).action(async (file, options) => (await import("./backup.ts")).backup(file, options));
addJsonCommand(program, "restore <file>", "put a backup into an empty store; - is standard input").action(
  async (file, options) => (await import("./backup.ts")).restore(file, options),
);

/** Runs a command. An error is printed, and sets the exit code. */
export async function runCommand(args: string[]): Promise<void> {
  try {
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    console.error(terminalSafe(messageOf(error)));
    process.exitCode = 1;
  }
}

function parseCount(text: string): number {
  if (!/^[1-9]\d{0,6}$/.test(text)) throw new InvalidArgumentError("Expected a whole number above 0.");
  return Number(text);
}

function parseDollars(text: string): number {
  const dollars = Number(/^\$?(\d*\.?\d+)$/.exec(text)?.[1]);
  if (!(dollars > 0)) throw new InvalidArgumentError("Expected an amount above 0, such as 25 or 2.50.");
  return dollars;
}
