# A contract-v2 runtime that does what a test tells it to: it runs script.sh, from its own folder.
set -e
HERE=${0%/*} BRIEF=$3 RESULT=$5
DEFAULTS='"contract_version":"2","status":"success","commits":[],"files_changed":[],"pr_body":"",
  "review":{"mode":"none","evidence_status":"not_applicable","reviewed_files":[],"supporting_files":[],
    "findings":[],"tests_run":[],"no_findings_reason":null,"limitations":[]}'

# finish SUMMARY [FIELDS AS JSON]. A summary of - is read from standard input.
finish() {
  case $1 in
    - | *[!A-Za-z0-9\ .,:?!@]*) finish_with_node "$@" ;;
    *)
      # Plain words need no escaping, which saves starting Node. Of two fields with one name, the later counts.
      fields=${2:-} && fields=${fields#?} && fields=${fields%?}
      printf '{%s,"summary":"%s"%s}' "$DEFAULTS" "$1" "${fields:+,$fields}" >"$RESULT"
      ;;
  esac
}

finish_with_node() {
  node -e '
    const [file, defaults, text, fields] = process.argv.slice(1);
    const summary = text === "-" ? fs.readFileSync(0, "utf8") : text;
    fs.writeFileSync(file, JSON.stringify({ ...JSON.parse(defaults), summary, ...JSON.parse(fields || "{}") }));
  ' -- "$RESULT" "{$DEFAULTS}" "$@"
}

report() { printf '%s' "$1" > "$(dirname "$RESULT")/report.json"; }
context() { cat "$(dirname "$BRIEF")/context.md"; }

# Tells the test that the harness has got here, and waits for its word.
pause() {
  bash -c '
    address=${OPENAI_BASE_URL#http://} && host=${address%%/*}
    exec 3<>"/dev/tcp/${host%:*}/${host#*:}"
    printf "%s\r\n" "POST /${address#*/}/chat/completions HTTP/1.1" "Host: $host" "Connection: close" "Content-Length: 44" "" >&3
    printf %s "{\"messages\":[{\"role\":\"user\",\"content\":\"?\"}]}" >&3
    cat <&3 >/dev/null'
}

. "$HERE/script.sh"
