// Runs inside the sandbox, as `supervisor.mjs PLAN [COMMAND...]`. Each start of a sandbox has a loopback of its own, so
// services and whatever uses them must share one. This starts the plan's services, and then either runs the plan's lines
// of shell in turn, or COMMAND. It reports to the host in lines of JSON.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";

const [planFile = "", program, ...args] = process.argv.slice(2);

/**
 * @type {{
 *   variables: Record<string, string>, pathPrefix: string, readyMs: number, stopsAtFailure: boolean,
 *   services: Record<string, { run: string, ready: string }>, lines: string[]
 * }}
 */
const plan = JSON.parse(readFileSync(planFile, "utf8"));

const OUTPUT_KEPT = 8000;
const EXPORTS_FILE = `${process.env.HOME}/.familiard-exports`;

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
 */
async function shell(script, onOutput) {
  const child = spawn("/bin/sh", ["-c", SHELL, script], { env, stdio: ["ignore", "pipe", "ignore"] });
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

/** What a line exports holds for the later ones. @param {string} line */
async function runLine(line) {
  const saveExports = `trap '/usr/bin/env -0 >${JSON.stringify(EXPORTS_FILE)} || :' EXIT; `;
  const code = await shell(saveExports + line, (text) => report({ type: "output", text }));
  try {
    const entries = readFileSync(EXPORTS_FILE, "utf8").matchAll(/([^=\0]+)=([^\0]*)\0/g);
    const exported = Object.fromEntries(Array.from(entries, ([, name, value]) => [name, value]));
    const { _, PWD, OLDPWD, SHLVL, ...kept } = exported;
    if (kept.HOME) env = kept;
    rmSync(EXPORTS_FILE);
  } catch {
    // The line replaced its shell, or the trap.
  }
  return code;
}

for (const [name, service] of Object.entries(plan.services)) await startService(name, service);
report({ type: "ready" });
if (program) process.exit(await exitCodeOf(spawn(program, args, { stdio: "inherit" })));

for (const line of plan.lines) {
  const code = await runLine(line);
  report({ type: "exit", code });
  if (code !== 0 && plan.stopsAtFailure) break;
}
const exports = Object.entries(env).filter(([name, value]) => initial[name] !== value);
process.stdout.write(`${JSON.stringify({ type: "exports", variables: Object.fromEntries(exports) })}\n`, () =>
  process.exit(0),
);
