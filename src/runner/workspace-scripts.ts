// A harness can make git run anything in its workspace, through hooks, filters and configuration. So every git
// command there is one of these, runs in the sandbox, and takes names and messages as variables.

import { AFTER_ADDING, AFTER_CHECKOUT, BEFORE_ADDING, BEFORE_CHECKOUT } from "../environment/git/scripts.ts";

const PRELUDE = `
  git() { command git -c core.hooksPath=/dev/null -c core.quotePath=false -c gc.auto=0 -c maintenance.auto=false "$@"; }
  # A command that was killed, or a careless one, leaves these. Nothing else is running now.
  for lock in .git/*.lock "./.git/refs/heads/$BRANCH.lock"; do [ ! -e "$lock" ] || rm -f "$lock"; done
`;

/** Files that `setup` made are not the run's work, whatever the harness adds. */
const EXCLUDE = '[ -d .git/info ] || mkdir -p .git/info; cat "$TOOLS/exclude" >.git/info/exclude';

/** A sparse checkout takes files out of sight, and git still knows that they are not deleted. */
const HIDE = `
  if [ -s "$TOOLS/sparse" ]; then
    cat "$TOOLS/sparse" >.git/info/sparse-checkout
    git config core.sparseCheckout true
    git config sparse.expectFilesOutsideOfPatterns true
    git read-tree --reset -u HEAD
  fi
  rm -rf -- "$@"
`;

const UNHIDE = `
  if [ -s "$TOOLS/sparse" ]; then
    rm -f -- $SCRATCH
    git config core.sparseCheckout false
    git config sparse.expectFilesOutsideOfPatterns false
    git ls-files -z --cached --ignored --exclude-from="$TOOLS/concealed" >.git/concealed
    git update-index --no-skip-worktree -z --stdin <.git/concealed
    git checkout-index --quiet --index -z --stdin <.git/concealed || true
  fi
`;

/** With `$BUNDLE`, `$START` is a commit of that bundle. */
const GO_TO_START = `
  ${EXCLUDE}
  ${BEFORE_CHECKOUT}
  [ -z "\${BUNDLE:-}" ] || git fetch --quiet "$BUNDLE" HEAD
  [ "$previous" = "$START" ] || git -c checkout.workers=0 checkout --quiet --force --detach "$START"
  git update-ref "refs/heads/$BRANCH" "$START"
  printf 'ref: refs/heads/%s\\n' "$BRANCH" >.git/HEAD
  ${AFTER_CHECKOUT}
  wait $!
`;

const CLONE_ORIGIN = 'git clone --quiet --shared --bare --template= "$SOURCE" "$ORIGIN" &';

/** Makes a new checkout in an empty folder. */
const CHECK_OUT = `
  ${CLONE_ORIGIN}
  git clone --quiet --shared --no-checkout --template= --config push.default=current "$SOURCE" .
  git remote set-url origin "$ORIGIN"
  ${GO_TO_START}
`;

/**
 * What every copy of a snapshot needs, whatever run takes it. A spare copy has it done ahead of time. Each file is new
 * to git's index, so a checkout would write them all again, and build tools would take them for changed.
 */
const WARM_UP = `
  git update-index -q --refresh || true
  git update-ref --no-deref HEAD HEAD
  git for-each-ref --format='delete %(refname)' refs/heads | git update-ref --stdin
  echo yes >.git/is-warm
`;

/** Makes a snapshot's copy what `CHECK_OUT` would have made, and keeps the files of `setup`. */
const MOVE = `
  ${CLONE_ORIGIN}
  [ -s .git/is-warm ] || { ${WARM_UP} }
  # This checkout may itself be copied, for verify.
  : >.git/is-warm
  git config remote.origin.url "$ORIGIN"
  read -r _ default <"$SOURCE/HEAD"
  git fetch --quiet --prune --no-write-fetch-head "$SOURCE" '+refs/heads/*:refs/remotes/origin/*' '+refs/tags/*:refs/tags/*' "+$default:$default"
  ${GO_TO_START}
`;

/**
 * The mainline's `setup` may have told git or a shell to run files of the checkout, as husky does. On a fork's commit those
 * are the fork's.
 */
const REMOVE_HOOKS = `
  rm -rf .git/hooks .git/config
  git init --quiet --template=
  git config push.default current
  git remote add origin "$ORIGIN"
  cd "$HOME"
  rm -rf .gitconfig .config/git .profile .bash_profile .bash_login .bashrc .zshenv .zprofile .zshrc .zlogin .config/fish
`;

/** Prints the files that have changed since the harness started, but that no commit can hold. */
const LEFT_OUT = `
  { git ls-files -z --others --directory; git ls-files -z --stage | sed -z -n 's/^160000 [^\\t]*\\t//p'; } | sed -z 's|^|./|' |
    xargs -0 -r sh -c 'find "$@" -name .git -prune -o -type f -newer "$0" -print' "$TOOLS/started"
`;

/** A folder that `setup` made counts as one thing from this many files on. */
const LARGE_FOLDER = 200;

/** Prints what `setup` made, and undoes what it changed. */
const AFTER_SETUP = `
  git diff --name-only --ignore-submodules "$START" -- | sed 's/^/changed: /' >&2
  git symbolic-ref HEAD "refs/heads/$BRANCH"
  git reset --quiet --mixed "$START" --
  git checkout-index --all --force
  # The harness may add work of its own to a small folder. A large one holds dependencies.
  git ls-files --others --directory --no-empty-directory | while IFS= read -r path; do
    case $path in */) files=$(git ls-files --others -- ":(literal)$path" | head -n ${LARGE_FOLDER}) ;; *) files=$path ;; esac
    [ "$(printf '%s\\n' "$files" | wc -l)" -lt ${LARGE_FOLDER} ] || files=$path
    printf '%s\\n' "$files"
  done
`;

const FETCH = 'git fetch --quiet "$BUNDLE" HEAD\n';

/** Puts earlier work, which started at `$FROM`, on top of the run's start. */
const CARRY = `
  ${FETCH}
  if git merge-base --is-ancestor "$START" FETCH_HEAD && [ "$START" = "$FROM" ]; then
    git reset --quiet --hard FETCH_HEAD --
  elif [ -n "$(git rev-list --merges "$FROM..FETCH_HEAD")" ]; then
    # After a force-push, neither a merge nor a rebase would leave the removed commits out.
    git merge-base --is-ancestor "$FROM" "$START" || exit 1
    git merge --quiet --no-edit FETCH_HEAD || conflict=1
  else
    git reset --quiet --hard FETCH_HEAD --
    git rebase --quiet --onto "$START" "$FROM" || conflict=1
  fi >&2
  [ -n "\${conflict:-}" ] || exit 0
  git diff --name-only --diff-filter=U | sed 's/^/conflict: /' >&2
  git rebase --abort 2>/dev/null || true
  git reset --quiet --hard "$START" --
  exit 1
`;

/** Commits what the harness left, and prints a bundle of the run's commits. */
const COLLECT = `
  ${EXCLUDE}
  ${UNHIDE}
  # A commit that the repository already has is nobody's work: the harness only went there to look.
  is_new() { commit=$(git rev-parse --quiet --verify "$1") && [ "$commit" != "$START" ] && ! git --git-dir "$SOURCE" cat-file -e "$commit" 2>/dev/null; }
  # Unless it has left edits at the tip of another branch, and has made no commit on its own.
  edits_other_branch() {
    [ -n "\${MAY_CHANGE_BASE:-}" ] && [ "$commit" != "$START" ] && [ -n "$(git --git-dir "$SOURCE" for-each-ref --points-at "$commit" refs/heads)" ] &&
      [ -n "$(git status --porcelain)" ] && ! is_new "refs/heads/$BRANCH"
  }
  if ! is_new HEAD && [ ! -e .git/MERGE_HEAD ] && ! edits_other_branch; then git checkout --quiet --detach "refs/heads/$BRANCH" 2>/dev/null || true; fi

  # Only a repository within ours is listed as a folder. It would become a submodule that leads nowhere.
  nested=$(git ls-files --others --exclude-standard | grep '/$' || true)
  [ -z "$nested" ] || printf '%s\\n' "$nested" | sed 's/^/nested: /' >&2
  ${BEFORE_ADDING}
  printf '%s\\n' . "$nested" "$submodules" | sed '/^$/d; 1!s/^/:(exclude,literal)/' | git add --all --ignore-errors --pathspec-from-file=- ||
    echo "unreadable: some" >&2
  ${AFTER_ADDING}
  if [ -e .git/MERGE_HEAD ] || ! git diff --cached --quiet; then
    git commit --quiet --no-gpg-sign --message "$MESSAGE" >&2
  fi

  if is_new HEAD; then
    git update-ref "refs/heads/$BRANCH" "$commit"
  elif ! is_new "refs/heads/$BRANCH"; then
    exit 0
  fi
  git symbolic-ref HEAD "refs/heads/$BRANCH"
  if [ -n "$TRAILER" ] && ! git log -1 --format=%B HEAD -- | grep -qF "$TRAILER"; then
    parents=$(git log -1 --format=%P HEAD -- | sed 's/[0-9a-f]\\{40\\}/-p &/g')
    credited=$(git log -1 --format=%B HEAD -- | git stripspace | git interpret-trailers --no-divider --trailer "$TRAILER" | git commit-tree --no-gpg-sign $parents 'HEAD^{tree}')
    git update-ref HEAD "$credited"
  fi
  # Commits that were merged in stay out of the bundle, whose header then says what the work builds on.
  # The last one is always in it, even if another run made the very same commit in the same second.
  git rev-list "HEAD^@" "^$START" -- | git --git-dir "$SOURCE" cat-file --batch-check | sed -n 's/\\(.*\\) commit .*/^\\1/p' |
    git bundle create --quiet - HEAD "^$START" --stdin --
`;

/** Leaves the files of the last commit, what `setup` made, and nothing else. */
const RESET = `
  git symbolic-ref HEAD "refs/heads/$BRANCH"
  git reset --quiet --hard "$COMMIT" --
  git ls-files -z | git update-index --no-assume-unchanged -z --stdin
  git ls-files -z | git update-index --no-skip-worktree -z --stdin
  git reset --quiet --hard "$COMMIT" --
  git ls-files -z --others --exclude-from="$TOOLS/exclude" | xargs -0 rm -rf --
`;

export function scriptOf(...names: (keyof typeof SCRIPTS)[]): string {
  return [PRELUDE, ...names.map((name) => SCRIPTS[name])].join("");
}

const SCRIPTS = {
  CHECK_OUT,
  MOVE,
  WARM_UP,
  REMOVE_HOOKS,
  LEFT_OUT,
  AFTER_SETUP,
  EXCLUDE: `${EXCLUDE}\n`,
  FETCH,
  CARRY,
  HIDE,
  COLLECT,
  RESET,
};
