#!/usr/bin/env node
// A whole contract-v2 runtime: read the brief, let a model work through a shell, write the result.
//
//   main.mjs --headless --context brief.json --output result.json

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseArgs } from "node:util";
import { startConversation } from "./model.mjs";

const MAX_TURNS = 50;
const EXIT = { done: 0, gaveUp: 1, tryAgain: 2, question: 3 };

const { context, output } = parseArgs({
  options: { headless: { type: "boolean" }, context: { type: "string" }, output: { type: "string" } },
}).values;
if (!context || !output) throw new Error("Usage: main.mjs --headless --context FILE --output FILE");

const brief = JSON.parse(readFileSync(context, "utf8"));
if (brief.contract_version !== "2") throw new Error(`Cannot read a version ${brief.contract_version} brief.`);

const instructions = `You are ${brief.familiar.display_name}, working on ${brief.repo.owner}/${brief.repo.name}.
Your shell starts in its checkout, and has no network. ${join(dirname(context), "context.md")} has more about the task.
What you leave in the checkout is committed and published for you, so change files only when the task asks for it.
End with a short message for the maintainer. If you cannot go on without their answer, start it with "QUESTION:".${memoryRules()}`;

try {
  const { message, proposed } = takeProposals(await work());
  const memory_used = { enabled: brief.memory_policy !== undefined, proposed };
  if (message === undefined)
    finish(EXIT.gaveUp, { status: "partial", summary: `Not finished after ${MAX_TURNS} turns.` });
  else if (message.startsWith("QUESTION:")) {
    const summary = message.slice("QUESTION:".length).trim();
    finish(EXIT.question, { status: "needs_input", exit_reason: "ambiguous_spec", summary });
  } else finish(EXIT.done, { status: "success", summary: message, memory_used });
} catch (error) {
  finish(EXIT.tryAgain, { status: "failure", exit_reason: "infra_error", summary: String(error) });
}

/** The agent loop. Returns the model's last message, or nothing when it runs out of turns. */
async function work() {
  const [, ...modelName] = (brief.familiar.model ?? "").split("/");
  const conversation = startConversation(
    modelName.join("/"),
    instructions,
    [describe(brief.task), memory()].join("\n\n"),
  );
  for (let turn = 0; turn < MAX_TURNS; turn += 1) {
    const { text, calls } = await conversation.next();
    if (calls.length === 0) return text;
    conversation.report(calls.map(({ id, command }) => ({ id, output: shell(command) })));
  }
  return undefined;
}

/** The file is there only when the run was granted memory. */
function memory() {
  const file = join(dirname(String(context)), "memory.md");
  return existsSync(file) ? readFileSync(file, "utf8") : "";
}

function memoryRules() {
  if (!brief.memory_policy?.write_scopes.includes("repo")) return "";
  return '\nIf you learned something lasting that would help with other tasks, add a line "REMEMBER short-name: the fact".';
}

/**
 * familiard judges each proposal, and decides for itself whether it needs approval.
 * @param {string | undefined} text
 */
function takeProposals(text) {
  const line = /^REMEMBER ([\w/-]+): (.+)$/gm;
  const proposed = [...(text ?? "").matchAll(line)].map(([, name, summary]) => ({
    key: `repo/${brief.repo.owner}/${brief.repo.name}/${name}`,
    summary,
    scope: "repo",
    approval: "pending",
  }));
  return { message: text?.replace(line, "").trim(), proposed };
}

/** @param {Record<string, string>} task */
function describe(task) {
  if (task.kind === "fix_issue") return `Resolve this issue.\n\n# ${task.issue_title}\n\n${task.issue_body}`;
  if (task.kind === "respond_to_mention") return `Answer this comment.\n\n${task.comment_body}`;
  return `Address this review comment.\n\n${task.diff_hunk ?? ""}\n\n${task.comment_body}`;
}

/** @param {string} command */
function shell(command) {
  console.log(`$ ${command}`);
  const { stdout, stderr, status, error } = spawnSync(command, {
    shell: true,
    cwd: brief.workspace.root,
    encoding: "utf8",
    timeout: 10 * 60_000,
    maxBuffer: 64 * 1024 * 1024,
  });
  return `${`${stdout}${stderr}`.slice(-20_000)}\n[${error?.message ?? `exit ${status}`}]`;
}

/**
 * familiard takes the commits and changed files from git, so this runtime need not list them.
 * @param {number} code
 * @param {{ status: string, summary: string, exit_reason?: string, memory_used?: object }} fields
 */
function finish(code, fields) {
  const review = {
    mode: "none",
    evidence_status: "not_applicable",
    reviewed_files: [],
    supporting_files: [],
    findings: [],
    tests_run: [],
    no_findings_reason: null,
    limitations: [],
  };
  const result = { contract_version: "2", commits: [], files_changed: [], pr_body: "", review, ...fields };
  writeFileSync(String(output), JSON.stringify(result));
  process.exitCode = code;
}
