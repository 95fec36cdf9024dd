import { styleText } from "node:util";
import { parseAppCredentials, parseEnvironment, readVariables } from "../config/environment.ts";
import { GitHubApp } from "../github/app.ts";
import { type CheckResult, Checks } from "../setup/checks.ts";
import { checkGitHub } from "../setup/github-checks.ts";
import { checkMachine } from "../setup/machine-checks.ts";
import { count } from "../text/plain.ts";
import { createRedactor, redactData } from "../text/redactor.ts";
import { DEEP_NOTICE, tryFamiliars } from "./deep-check.ts";
import { filesForServer, requireConfig } from "./operator-files.ts";
import { print, terminalSafe } from "./output.ts";

const MARKS = {
  ok: ["ok  ", "green"],
  warning: ["warn", "yellow"],
  failed: ["FAIL", "red"],
  skipped: ["skip", "yellow"],
} as const;
const NAME_WIDTH = 24;

export async function doctor(options: { config?: string; json?: boolean; deep?: boolean }): Promise<void> {
  if (options.deep) console.error(`${DEEP_NOTICE}\n`);
  let redact = createRedactor([]);
  const checks = new Checks(
    (result) => options.json || console.log(formatResult(redactData(result, redact))),
  );

  const files = await filesForServer(options.config);
  const config = await checks.checkAndGet(
    "configuration",
    () => requireConfig(files),
    ({ familiars }) => count(familiars.length, "familiar"),
  );
  const reading = readVariables(files.envFile, config);
  const variables = await reading.catch(() => ({}));
  const read = async () => parseEnvironment(await reading, config, { runsHarnesses: false });
  const env = await checks.checkAndGet("environment", read, ({ APP_ID }) => `App ${APP_ID}`);
  redact = createRedactor(env?.secrets ?? []);

  await checkMachine(checks, config, variables);
  const credentials = parseAppCredentials(variables);
  if (credentials) await checkGitHub(checks, new GitHubApp(credentials), config);
  else checks.skip("App", "a valid APP_ID, private key and GITHUB_API_URL, which familiard init writes");
  if (options.deep && config) await tryFamiliars(checks, config.familiars, files);

  const failures = checks.results.filter(({ status }) => status === "failed").length;
  const warnings = checks.results.filter(({ status }) => status === "warning").length;
  const passed =
    warnings > 0 ? `No check failed, but see the ${count(warnings, "warning")}.` : "All is well.";
  print(
    options,
    redactData(checks.results, redact),
    () => `\n${failures > 0 ? `${count(failures, "check")} failed.` : passed}`,
  );
  if (failures > 0) process.exitCode = 1;
}

function formatResult({ name, status, detail }: CheckResult): string {
  const [mark, colour] = MARKS[status];
  const indented = terminalSafe(detail)
    .trim()
    .replaceAll("\n", `\n${" ".repeat(NAME_WIDTH + 7)}`);
  return `${process.stdout.isTTY ? styleText(colour, mark) : mark}  ${name.padEnd(NAME_WIDTH)} ${indented}`;
}
