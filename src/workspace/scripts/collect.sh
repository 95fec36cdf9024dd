# shellcheck shell=sh
# Hides files from a harness before it starts, and collects its work when it has ended.

# A sparse checkout takes files out of sight, and git still knows that they are not deleted.
hide() {
  if [ -s "$TOOLS/sparse" ]; then
    cat "$TOOLS/sparse" >.git/info/sparse-checkout
    git config core.sparseCheckout true
    git config sparse.expectFilesOutsideOfPatterns true
    git read-tree --reset -u HEAD
  fi
  rm -rf -- "$@"
}

unhide() {
  [ -s "$TOOLS/sparse" ] || return 0
  # shellcheck disable=SC2086 # It is a list.
  rm -f -- $SCRATCH
  git config core.sparseCheckout false
  git config sparse.expectFilesOutsideOfPatterns false
  git ls-files -z --cached --ignored --exclude-from="$TOOLS/concealed" >.git/concealed
  git update-index --no-skip-worktree -z --stdin <.git/concealed
  git checkout-index --quiet --index -z --stdin <.git/concealed || true
}

# Commits what the harness left, and prints a bundle of the run's commits. The arguments are pathspecs for tools' caches.
collect() {
  exclude
  unhide
  finish_rebase
  # A commit that the repository already has is nobody's work: the harness only went there to look.
  if ! is_new HEAD && [ ! -e .git/MERGE_HEAD ] && ! edits_other_branch; then
    git checkout --quiet --detach "refs/heads/$BRANCH" 2>/dev/null || true
  fi
  commit_all
  ! is_rewritten || restate_rewritten
  drop_caches "$@"

  if is_new HEAD; then
    git update-ref "refs/heads/$BRANCH" "$commit"
  elif ! is_new "refs/heads/$BRANCH"; then
    exit 0
  fi
  git symbolic-ref HEAD "refs/heads/$BRANCH"
  add_trailer
  # Commits that were merged in stay out of the bundle, whose header then says what the work builds on.
  # The last one is always in it, even if another run made the very same commit in the same second.
  git rev-list "HEAD^@" "^$START" -- | git --git-dir "$SOURCE" cat-file --batch-check |
    sed -n 's/\(.*\) commit .*/^\1/p' | git bundle create --quiet - HEAD "^$START" --stdin --
}

# Sets $commit.
is_new() {
  commit=$(git rev-parse --quiet --verify "$1") && [ "$commit" != "$START" ] &&
    ! git --git-dir "$SOURCE" cat-file -e "$commit" 2>/dev/null
}

# Whether the harness has left edits at the tip of another branch, and has made no commit on its own.
edits_other_branch() {
  [ -n "${MAY_CHANGE_BASE:-}" ] && [ "$commit" != "$START" ] &&
    [ -n "$(git --git-dir "$SOURCE" for-each-ref --points-at "$commit" refs/heads)" ] &&
    [ -n "$(git status --porcelain)" ] && ! is_new "refs/heads/$BRANCH"
}

# The harness may have resolved a conflict, and stopped there.
finish_rebase() {
  [ -d .git/rebase-merge ] || return 0
  git add --update
  GIT_EDITOR=true git rebase --continue >/dev/null 2>&1 || true
}

commit_all() {
  # Only a repository within ours is listed as a folder. It would become a submodule that leads nowhere.
  nested=$(git ls-files --others --exclude-standard | grep '/$' || true)
  [ -z "$nested" ] || printf '%s\n' "$nested" | sed 's/^/nested: /' >&2
  protect_unconverted
  printf '%s\n' . "$nested" "$(filled_submodules)" | sed '/^$/d; 1!s/^/:(exclude,literal)/' |
    git add --all --ignore-errors --pathspec-from-file=- || echo "unreadable: some" >&2
  convert_edited
  if [ -e .git/MERGE_HEAD ] || ! git diff --cached --quiet; then
    git commit --quiet --no-gpg-sign --message "$MESSAGE" >&2
    hooks=$(command git config --path core.hooksPath || echo .git/hooks)
    # Husky puts a stub there for every hook, whether or not the repository has it.
    [ ! -x "$hooks/pre-commit" ] || [ ! -e "${hooks%/_}/pre-commit" ] || echo "hook: skipped" >&2
  fi
}

# Whether the harness has amended, squashed, rebased or dropped commits that the run started with.
is_rewritten() {
  ! git merge-base --is-ancestor "$START" HEAD || return 1
  git merge-base "$START" HEAD >/dev/null || return 1
  # A new pull request's work may be on another base, such as one to which the start was backported.
  if [ -n "${MAY_CHANGE_BASE:-}" ]; then
    has_twin_of_start '%P %ae %at'
    return
  fi
  ! has_twin_of_start '%ae %at' || return 0
  # With no new commit and no subject for one, it may only have gone back to look.
  [ "$(git rev-parse HEAD)" = "$(git rev-parse --quiet --verify "refs/heads/$BRANCH")" ] &&
    { is_new HEAD || [ -n "${IS_NAMED:-}" ]; }
}

# A commit that is amended or rebased keeps its author and date. Takes the format in which commits are compared.
has_twin_of_start() {
  git log --format="%H $1" "$START..HEAD" -- | grep -F " $(git log -1 --format="$1" "$START" --)" | cut -d ' ' -f 1 |
    git --git-dir "$SOURCE" cat-file --batch-check | grep -q ' missing$'
}

# GitHub has those commits, and nothing is ever force-pushed.
restate_rewritten() {
  restate
  if [ "$(git rev-parse HEAD)" = "$START" ]; then
    echo "rewritten: same"
  elif git rev-parse --quiet --verify HEAD^2 >/dev/null; then
    echo "rewritten: merge"
  else
    echo "rewritten: commit"
  fi >&2
}

# Replaces the harness's commits with one of the same files, on top of the start. It merges whatever else they were built on.
restate() {
  known=$(git rev-list --date-order HEAD "^$START" -- | git --git-dir "$SOURCE" cat-file --batch-check |
    sed -n 's/ commit .*//p' | sed 100q)
  merged=$([ -z "$known" ] || printf '%s\n' "$known" | xargs git merge-base --independent | sed 's/^/-p /')
  restated=$START
  if [ -n "$merged" ] || ! git diff --quiet "$START" HEAD --; then
    # shellcheck disable=SC2086 # It is a list of options.
    restated=$(git commit-tree --no-gpg-sign -m "$MESSAGE" -p "$START" $merged 'HEAD^{tree}')
  fi
  git update-ref HEAD "$restated"
  git update-ref "refs/heads/$BRANCH" "$restated"
}

# A cache can be committed in spite of the exclude file: by force, or because the repository tracks it by mistake.
drop_caches() {
  git merge-base --is-ancestor "$START" HEAD || return 0
  commits=$(git log --format=%H --diff-filter=AM HEAD "^$START" -- "$@")
  [ -n "$commits" ] || return 0
  printf '%s\n' "$commits" | git --git-dir "$SOURCE" cat-file --batch-check | grep -q ' missing$' || return 0
  git diff --name-only -z --diff-filter=AM --no-renames "$START" HEAD -- "$@" |
    xargs -0 -r git -c core.hooksPath=/dev/null --literal-pathspecs reset --quiet "$START" --
  git commit --quiet --no-gpg-sign --allow-empty --message "$MESSAGE" >&2
  restate
}

add_trailer() {
  if [ -z "$TRAILER" ] || git log -1 --format=%B HEAD -- | grep -qF "$TRAILER"; then return; fi
  parents=$(git log -1 --format=%P HEAD -- | sed 's/[0-9a-f]\{40\}/-p &/g')
  # shellcheck disable=SC2086 # It is a list of options.
  credited=$(git log -1 --format=%B HEAD -- | git stripspace |
    git interpret-trailers --no-divider --trailer "$TRAILER" | git commit-tree --no-gpg-sign $parents 'HEAD^{tree}')
  git update-ref HEAD "$credited"
}

# Prints the files that have changed since the harness started, but that no commit can hold: each after the folder that git
# leaves out, and a tab. It also prints those of its arguments that are still in no commit.
left_out() {
  for path; do git cat-file -e "HEAD:$path" 2>/dev/null || printf '%s\n' "$path"; done
  # shellcheck disable=SC2016 # The inner shell expands it.
  { git ls-files -z --others --ignored --exclude-standard --directory; git ls-files -z --stage | sed -z -n 's/^160000 [^\t]*\t//p'; } |
    sed -z 's|^|./|' |
    xargs -0 -r sh -c 'find "$@" -name .git -prune -o -type f -newer "$0" -printf "%H\t%P\n"' "$TOOLS/started"
}
