#!/usr/bin/env node
import { readFileSync } from "node:fs";
import { Command, Option } from "commander";
import { messageOf } from "../host/errors.ts";

const { version, description } = JSON.parse(
  readFileSync(new URL("../../package.json", import.meta.url), "utf8"),
);

// Each command is loaded when it is chosen, so that --help is quick and `serve` holds no simulator.
const program = new Command("familiard").description(description).version(version).showHelpAfterError();

program
  .command("demo")
  .description("watch three runs, against a simulated GitHub and a scripted model")
  .addOption(
    new Option("--harness <name>", "the agent program to run")
      .choices(["example", "codex"])
      .default("example"),
  )
  .action(async (options) => (await import("./demo.ts")).demo(options));

program
  .command("serve")
  .description("receive GitHub's deliveries and carry out runs")
  .option("--config <file>", "the operator's configuration", "./familiard.yml")
  .addOption(new Option("--role <role>", "do only one half of the work").choices(["web", "worker"]))
  .action(async (options) => (await import("./serve.ts")).serve(options));

try {
  await program.parseAsync();
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
// A connection that never answered must not keep us here. The callback comes once our output is written.
process.stdout.write("", () => process.exit());
