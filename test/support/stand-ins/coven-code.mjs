// Behaves as coven-code's main branch was seen to: only a mention may edit files without committing them.

import { readFileSync, writeFileSync } from "node:fs";
import { argv, converse, emit, optionsNamed, usage } from "./agent.mjs";

const brief = JSON.parse(readFileSync(optionsNamed("--context")[0], "utf8"));
const review = {
  mode: "none",
  evidence_status: "not_applicable",
  reviewed_files: [],
  supporting_files: [],
  findings: [],
  tests_run: [],
  no_findings_reason: null,
  limitations: [],
  memory: {},
};
const finish = (status, summary) => {
  const result = {
    contract_version: "2",
    status,
    branch: "main",
    commits: [],
    files_changed: [],
    summary,
    pr_body: summary,
    review,
  };
  writeFileSync(optionsNamed("--output")[0], JSON.stringify(result));
  process.exitCode = status === "success" ? 0 : 1;
};

try {
  if (brief.task.kind !== "respond_to_mention") throw new Error("Nothing was committed.");
  const onTool = () => emit({ type: "tool_start", tool: "Bash" });
  const text = await converse(`${process.env.ANTHROPIC_BASE_URL}/v1`, argv.at(-1), {
    loads: [".coven-code/settings.json"],
    onTool,
  });
  emit({ type: "text_delta", text });
  emit({ type: "result", usage });
  finish("success", `All of its messages, run together. ${text}`);
} catch ({ message }) {
  finish("failure", message);
}
