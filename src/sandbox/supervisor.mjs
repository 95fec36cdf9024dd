// Runs inside the sandbox, as `supervisor.mjs PLAN [COMMAND...]`. Each start of a sandbox has a loopback of its own, so
// services and whatever uses them must share one. This starts the plan's services, and then either runs COMMAND, or the
// scripts that the host sends on standard input. Requests and reports are lines of JSON.

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createReadStream, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { constants, tmpdir } from "node:os";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const [planFile = "", program, ...args] = process.argv.slice(2);

/**
 * @type {{
 *   variables: Record<string, string>, pathPrefix: string, readyMs: number,
 *   services: Record<string, { run: string, ready: string }>
 * }}
 */
const plan = JSON.parse(readFileSync(planFile, "utf8"));

const OUTPUT_KEPT = 8000;

/** A workflow's step finds a file in each of these variables, and writes there what later steps are to see. */
const STEP_FILES = ["GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_STATE"];

/** No test runner writes its reports there, but a build may copy some there as data for tests. */
const WITHOUT_REPORTS = ["node_modules", ".git", "test-classes", "resources"];
const CHUNK_BYTES = 128 * 1024;

/** People write these lines for bash, as they do for their CI. */
const SHELL = 'command -v bash >/dev/null && exec bash -eo pipefail -c "$0" 2>&1; exec /bin/sh -ec "$0" 2>&1';

/** @type {NodeJS.ProcessEnv} */
const initial = { ...process.env, PATH: `${plan.pathPrefix}:${process.env.PATH}`, ...plan.variables };
let env = initial;

/** Output to a pipe is synchronous, so a host that reads slowly slows the command. @param {object} event */
const report = (event) => process.stdout.write(`${JSON.stringify(event)}\n`);

/** @param {import("node:child_process").ChildProcess} child */
async function exitCodeOf(child) {
  const [code, signal] = await once(child, "exit");
  return code ?? 128 + constants.signals[/** @type {NodeJS.Signals} */ (signal)];
}

/**
 * Resolves when the shell exits, even if it has left a process in the background.
 * @param {string} script
 * @param {(text: string) => void} onOutput
 * @param {NodeJS.ProcessEnv} variables
 */
async function shell(script, onOutput, variables = env) {
  const child = spawn("/bin/sh", ["-c", SHELL, script], {
    env: variables,
    stdio: ["ignore", "pipe", "ignore"],
  });
  const drained = once(child.stdout.setEncoding("utf8").on("data", onOutput), "end");
  const code = await exitCodeOf(child);
  await Promise.race([drained, sleep(50)]);
  return code;
}

/**
 * A service may stay in the foreground, or exit with 0 once it has started a daemon.
 * @param {string} name
 * @param {{ run: string, ready: string }} service
 */
async function startService(name, { run, ready }) {
  const printed = { run: "", ready: "" };
  const keep = (/** @type {"run" | "ready"} */ which) => (/** @type {string} */ text) => {
    printed[which] = (printed[which] + text).slice(-OUTPUT_KEPT);
  };
  const becomesReady = async () => {
    while ((await shell(ready, keep("ready"))) !== 0) await sleep(100);
    return "";
  };
  const never = new Promise(() => {});
  const problem = await Promise.race([
    becomesReady(),
    shell(run, keep("run")).then((code) => (code === 0 ? never : `exited with code ${code}`)),
    sleep(plan.readyMs, `was not ready after ${plan.readyMs / 1000} s`),
  ]);
  if (!problem) return;
  const lastTry = printed.ready.trimEnd().split("\n").at(-1);
  report({ type: "service failed", name, problem, output: `${printed.run.trimEnd()}\n${lastTry}`.trim() });
  process.exit(1);
}

/** A script may have removed the file. @param {string} path */
function readIfThere(path) {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

/** Parses lines of `NAME=VALUE`, and values of several lines between `NAME<<END` and `END`. @param {string} text */
function assignmentsIn(text) {
  const matches = text.matchAll(/^([\w.-]+)(?:=(.*)|<<(.+)\n([\s\S]*?)\n?^\3)$/gm);
  return Object.fromEntries(Array.from(matches, ([, name, value, , lines]) => [name, value ?? lines]));
}

/**
 * Sends the files in `folder`, and any JUnit XML or TAP that was written elsewhere after the file `marker`.
 * @param {string} folder
 * @param {string} marker
 */
async function sendReports(folder, marker) {
  const anyOf = (/** @type {string[]} */ names) => [
    "(",
    ...names.flatMap((name) => ["-o", "-name", name]).slice(1),
    ")",
  ];
  const find = (/** @type {string[]} */ ...args) =>
    String(spawnSync("find", [...args, "-type", "f", "-print0"], { env: initial }).stdout ?? "")
      .split("\0")
      .filter(Boolean)
      .sort();
  const others = find(
    ...[".", process.env.FAMILIARD_ARTIFACTS ?? folder, ...anyOf(WITHOUT_REPORTS), "-prune", "-o"],
    ...[...anyOf(["*.xml", "*.tap"]), "-newer", marker],
  );

  for (const path of [...find(folder), ...others]) {
    let isReport = path.startsWith(folder) || path.endsWith(".tap");
    try {
      for await (const text of createReadStream(path, { encoding: "utf8", highWaterMark: CHUNK_BYTES })) {
        isReport ||= /<testsuites?[\s>]/.test(text.slice(0, 2000));
        if (!isReport) break;
        report({ type: "file", text });
      }
    } finally {
      if (isReport) report({ type: "file", text: "", path });
    }
  }
}

/**
 * Without `command`, the script is a line for bash, and what it exports holds for later ones. With it, `{0}` there stands for
 * the script's file. `variables` are for this script alone, and `defaults` for those that nothing else sets.
 * `reports` asks for the reports of its tests. In its variables, `{}` stands for the value that one has otherwise.
 * @param {{
 *   script: string, command?: string, folder?: string, variables?: Record<string, string>, defaults?: Record<string, string>,
 *   reports?: { folder: string, variables: Record<string, string> }
 * }} request
 */
async function runScript({ script, command, folder = ".", variables = {}, defaults = {}, reports }) {
  const scratch = mkdtempSync(`${tmpdir()}/step-`);
  const files = Object.fromEntries(STEP_FILES.map((name) => [name, `${scratch}/${name}`]));
  for (const path of Object.values(files)) writeFileSync(path, "");
  writeFileSync(`${scratch}/script`, `${script}\n`);
  const quoted = (/** @type {string} */ text) => `'${text.replaceAll("'", "'\\''")}'`;
  const start = command
    ? `exec ${command.replaceAll("{0}", quoted(`${scratch}/script`))}`
    : `trap ${quoted(`/usr/bin/env -0 >${quoted(`${scratch}/exports`)} || :`)} EXIT; ${script}`;

  const unset = Object.entries(defaults).filter(([name]) => env[name] === process.env[name]);
  /** @type {NodeJS.ProcessEnv} */
  const given = { ...env, ...Object.fromEntries(unset), ...variables, ...files };
  // Java learns of the gateway through this variable.
  const { JAVA_TOOL_OPTIONS: ofSandbox = "" } = process.env;
  if (command && !given.JAVA_TOOL_OPTIONS?.includes(ofSandbox)) given.JAVA_TOOL_OPTIONS += ` ${ofSandbox}`;
  for (const [name, template] of Object.entries(reports?.variables ?? {}))
    given[name] = template.replace("{}", () => given[name] ?? "").replace(/^[ :]|[ :]$/g, "");
  if (reports) {
    rmSync(reports.folder, { recursive: true, force: true });
    mkdirSync(reports.folder, { recursive: true });
    // A file's time is only as fine as the kernel's tick, and a report must be newer than the script.
    await sleep(10);
  }
  let printed = "";
  const onOutput = (/** @type {string} */ text) => {
    printed = (printed + text).slice(-OUTPUT_KEPT);
    report({ type: "output", text });
  };
  const code = await shell(`cd ${quoted(folder)}; ${start}`, onOutput, given).catch((error) => {
    onOutput(String(error));
    return 126;
  });

  if (reports) await sendReports(reports.folder, `${scratch}/script`).catch(() => {});

  const entries = readIfThere(`${scratch}/exports`).matchAll(/([^=\0]+)=([^\0]*)\0/g);
  const { _, PWD, OLDPWD, SHLVL, ...after } = Object.fromEntries(
    Array.from(entries, ([, name, value]) => [name, value]),
  );
  // There are none if the line replaced its shell, or the trap.
  const changed = after.HOME
    ? Object.keys({ ...env, ...after }).filter((name) => after[name] !== given[name])
    : [];
  const read = (/** @type {string} */ name) => readIfThere(`${scratch}/${name}`);
  env = {
    ...env,
    ...Object.fromEntries(changed.map((name) => [name, after[name]])),
    ...assignmentsIn(read("GITHUB_ENV")),
  };
  env.PATH = [...read("GITHUB_PATH").split("\n").filter(Boolean).reverse(), env.PATH].join(":");
  // Older workflows print their outputs.
  const printedOutputs = printed.matchAll(/^::set-output name=([\w.-]+)::(.*)/gm);
  const outputs = assignmentsIn(
    [...Array.from(printedOutputs, ([, name, value]) => `${name}=${value}`), read("GITHUB_OUTPUT")].join(
      "\n",
    ),
  );
  rmSync(scratch, { recursive: true, force: true });

  const exports = Object.entries(env).filter(([name, value]) => initial[name] !== value);
  report({ type: "exit", code, outputs, exports: Object.fromEntries(exports) });
}

for (const [name, service] of Object.entries(plan.services)) await startService(name, service);
report({ type: "ready" });
if (program) process.exit(await exitCodeOf(spawn(program, args, { stdio: "inherit" })));

for await (const request of createInterface({ input: process.stdin })) await runScript(JSON.parse(request));
process.exit(0);
