# A contract-v2 runtime that does what a test tells it to: it runs script.sh, from its own folder.
set -e
HERE=$(dirname "$0") BRIEF=$3 RESULT=$5

# finish SUMMARY [FIELDS AS JSON]. A summary of - is read from standard input.
finish() {
  node -e '
    const [file, text, fields] = process.argv.slice(1);
    const summary = text === "-" ? fs.readFileSync(0, "utf8") : text;
    const review = { mode: "none", evidence_status: "not_applicable", reviewed_files: [], supporting_files: [],
      findings: [], tests_run: [], no_findings_reason: null, limitations: [] };
    const result = { contract_version: "2", status: "success", commits: [], files_changed: [], summary, pr_body: "", review };
    fs.writeFileSync(file, JSON.stringify({ ...result, ...JSON.parse(fields || "{}") }));
  ' -- "$RESULT" "$@"
}

report() { printf '%s' "$1" > "$(dirname "$RESULT")/report.json"; }
context() { cat "$(dirname "$BRIEF")/context.md"; }

# Tells the test that the harness has got here, and waits for its word.
pause() {
  node -e 'fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, { method: "POST", body: `{"messages":[]}` })'
}

. "$HERE/script.sh"
