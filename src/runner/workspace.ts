import { open } from "node:fs/promises";
import type { Work } from "../store/run.ts";
import { inlineCode } from "../text/markdown.ts";
import type { Sandbox } from "./sandbox/sandbox.ts";

// A harness can make git run anything in its workspace, through hooks, filters and configuration. So every
// git command there runs in the sandbox, and only a bundle comes out.

/** Where a run starts, and whose commits it makes. */
export type Checkout = {
  /** A local bare repository. */
  source: string;
  start: string;
  branch: string;
  author: { name: string; email: string };
  /** For what the harness leaves uncommitted. */
  commitMessage: string;
};

const PATHS_NAMED = 10;
const MAX_BUNDLE_MB = 256;
const SCRIPT_TIMEOUT_MS = 10 * 60_000;

/** The mirror belongs to another user when root started familiard. */
const GIT_CONFIG = "[safe]\ndirectory = *\n";

const CHECK_OUT = `
  git clone --quiet --shared --bare --template= "$SOURCE" "$ORIGIN"
  git clone --quiet --shared --no-checkout --template= --config push.default=current "$SOURCE" .
  git remote set-url origin "$ORIGIN"
  # Converting line ends can make a file differ from its commit before anyone has touched it.
  mkdir -p .git/info && echo '* -text -ident' >.git/info/attributes
  git checkout --quiet --detach "$START"
  git update-ref "refs/heads/$BRANCH" "$START"
  git symbolic-ref HEAD "refs/heads/$BRANCH"
`;

const COLLECT = `
  rm -f .git/index.lock
  git() { command git -c core.hooksPath=/dev/null -c core.quotePath=false "$@"; }

  # A commit that the repository already has is nobody's work: the harness only went there to look.
  is_new() { commit=$(git rev-parse --quiet --verify "$1") && ! git --git-dir "$SOURCE" cat-file -e "$commit" 2>/dev/null; }
  if ! is_new HEAD && [ ! -e .git/MERGE_HEAD ]; then git checkout --quiet --detach "refs/heads/$BRANCH" 2>/dev/null || true; fi

  git diff --name-only --diff-filter=U | while read -r path; do
    if grep -qs '^<<<<<<< ' "./$path"; then echo "conflict: $path" >&2; fi
  done

  # Only a repository within ours is listed as a folder. It would become a submodule that leads nowhere.
  nested=$(git ls-files --others --exclude-standard | grep '/$' || true)
  printf '%s\\n' "$nested" | sed -n 's/^./nested: &/p' >&2
  printf '%s\\n' . "$nested" | sed '/^$/d; 1!s/^/:(exclude,literal)/' | git add --all --ignore-errors --pathspec-from-file=- ||
    echo "unreadable: some" >&2
  if [ -e .git/MERGE_HEAD ] || ! git diff --cached --quiet; then
    git commit --quiet --no-gpg-sign --message "$MESSAGE" >&2
  fi

  if ! is_new HEAD; then
    is_new "refs/heads/$BRANCH" || exit 0
    git symbolic-ref HEAD "refs/heads/$BRANCH"
  fi
  git bundle create --quiet - HEAD "^$START" --
`;

export async function checkOut(sandbox: Sandbox, checkout: Checkout, signal: AbortSignal): Promise<void> {
  await sandbox.write("tools", "gitconfig", GIT_CONFIG);
  const { code, output } = await sandbox.run({ ...script(CHECK_OUT, sandbox, checkout), signal });
  if (code !== 0) throw new Error(`The repository could not be checked out: ${output}`);
}

/** Writes the run's work to the file `bundle`, and says what there is to know about it. */
export async function collectWork(
  sandbox: Sandbox,
  checkout: Checkout,
  bundle: string,
  signal: AbortSignal,
): Promise<Work> {
  await using file = await open(bundle, "w");
  const { code, output } = await sandbox.run({
    ...script(COLLECT, sandbox, checkout),
    stdout: file.fd,
    signal,
  });
  if (code !== 0) throw new Error(output || `git exited with code ${code}.`);

  const { size } = await file.stat();
  if (size > MAX_BUNDLE_MB * 1024 * 1024)
    throw new Error(`It is larger than the limit of ${MAX_BUNDLE_MB} MB.`);

  const reported = (kind: string) =>
    output
      .split("\n")
      .filter((line) => line.startsWith(`${kind}: `))
      .map((line) => inlineCode(line.slice(kind.length + 2)))
      .slice(0, PATHS_NAMED)
      .join(", ");
  const [conflicts, nested, unreadable] = ["conflict", "nested", "unreadable"].map(reported);
  return {
    hasWork: size > 0,
    withheld: conflicts ? `The harness left conflicts unresolved in ${conflicts}.` : undefined,
    notes: [
      ...(nested ? [`Left out, as a git repository of its own: ${nested}.`] : []),
      ...(unreadable ? ["Some of the files that the harness left could not be added to git."] : []),
    ],
  };
}

export function gitIdentity({ author: { name, email } }: Checkout): Record<string, string> {
  return {
    GIT_AUTHOR_NAME: name,
    GIT_AUTHOR_EMAIL: email,
    GIT_COMMITTER_NAME: name,
    GIT_COMMITTER_EMAIL: email,
  };
}

/** Names and messages go in as variables, so that they stay text. */
function script(text: string, { inside }: Sandbox, checkout: Checkout) {
  const env = {
    ...gitIdentity(checkout),
    GIT_CONFIG_SYSTEM: `${inside.tools}/gitconfig`,
    SOURCE: inside.source,
    ORIGIN: inside.origin,
    START: checkout.start,
    BRANCH: checkout.branch,
    MESSAGE: checkout.commitMessage,
  };
  return { command: ["/bin/sh", "-euc", text], env, deadline: Date.now() + SCRIPT_TIMEOUT_MS };
}
