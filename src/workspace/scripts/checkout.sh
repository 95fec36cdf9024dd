# shellcheck shell=sh
# Makes a checkout, and moves it between commits.

git() {
  command git -c core.hooksPath=/dev/null -c core.quotePath=false -c gc.auto=0 -c maintenance.auto=false "$@"
}

# A command that was killed, or a careless one, leaves these. Nothing else is running now.
remove_locks() {
  for lock in .git/*.lock "./.git/refs/heads/$BRANCH.lock"; do [ ! -e "$lock" ] || rm -f "$lock"; done
}

# Files that `setup` made are not the run's work, whatever the harness adds.
exclude() {
  [ -d .git/info ] || mkdir -p .git/info
  cat "$TOOLS/exclude" >.git/info/exclude
}

# Makes a new checkout in an empty folder.
check_out() {
  git clone --quiet --shared --bare --template= "$SOURCE" "$ORIGIN" &
  git clone --quiet --shared --no-checkout --template= --config push.default=current "$SOURCE" .
  git remote set-url origin "$ORIGIN"
  go_to_start
  wait $!
}

# Makes a snapshot's copy what `check_out` would have made, and keeps the files of `setup`.
move() {
  git clone --quiet --shared --bare --template= "$SOURCE" "$ORIGIN" &
  [ -s .git/is-warm ] || warm_up
  # This checkout may itself be copied, for verify.
  : >.git/is-warm
  git config remote.origin.url "$ORIGIN"
  read -r _ default <"$SOURCE/HEAD"
  git fetch --quiet --prune --no-write-fetch-head "$SOURCE" \
    '+refs/heads/*:refs/remotes/origin/*' '+refs/tags/*:refs/tags/*' "+$default:$default"
  go_to_start
  wait $!
}

# With $BUNDLE, $START is a commit of that bundle.
go_to_start() {
  exclude
  forget_conversions
  read -r previous <.git/HEAD
  [ -z "${BUNDLE:-}" ] || fetch
  [ "$previous" = "$START" ] || git -c checkout.workers=0 checkout --quiet --force --detach "$START"
  git update-ref "refs/heads/$BRANCH" "$START"
  printf 'ref: refs/heads/%s\n' "$BRANCH" >.git/HEAD
  apply_attributes "$previous"
  start_submodules
}

# Moves a checkout in which tests have run, so that they can run again. Python takes a source for unchanged if its size and
# its second are the same, and Gradle runs no tests whose reports are still there.
switch() {
  go_to_start
  find . \( -name node_modules -o -name site-packages -o -name .git \) -prune -o \
    \( -name __pycache__ -o -path '*/build/test-results' \) -prune -exec rm -rf {} +
}

# What every copy of a snapshot needs, whatever run takes it. A spare copy has it done ahead of time. Each file is new
# to git's index, so a checkout would write them all again, and build tools would take them for changed.
warm_up() {
  git update-index -q --refresh || true
  git update-ref --no-deref HEAD HEAD
  git for-each-ref --format='delete %(refname)' refs/heads | git update-ref --stdin
  echo yes >.git/is-warm
}

# The mainline's `setup` may have told git or a shell to run files of the checkout, as husky does. On a fork's commit
# those are the fork's.
remove_hooks() {
  rm -rf .git/hooks .git/config
  git init --quiet --template=
  git config push.default current
  git remote add origin "$ORIGIN"
  cd "$HOME" || exit
  rm -rf .gitconfig .config/git .profile .bash_profile .bash_login .bashrc .zshenv .zprofile .zshrc .zlogin .config/fish
}

# Prints what `setup` made, and undoes what it changed.
set_aside_setup() {
  git diff --name-only --ignore-submodules "$START" -- | sed 's/^/changed: /' >&2
  git symbolic-ref HEAD "refs/heads/$BRANCH"
  git reset --quiet --mixed "$START" --
  git checkout-index --all --force
  # The harness may add work of its own to a small folder. One with this many files holds dependencies.
  large=200
  git ls-files --others --directory --no-empty-directory | while IFS= read -r path; do
    case $path in
      */) files=$(git ls-files --others -- ":(literal)$path" | head -n $large) ;;
      *) files=$path ;;
    esac
    [ "$(printf '%s\n' "$files" | wc -l)" -lt $large ] || files=$path
    printf '%s\n' "$files"
  done
}

fetch() {
  git fetch --quiet "$BUNDLE" HEAD
}

# Puts earlier work, which started at $FROM, on top of the run's start.
carry() {
  fetch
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
  [ -n "${conflict:-}" ] || exit 0
  git diff --name-only --diff-filter=U | sed 's/^/conflict: /' >&2
  git rebase --abort 2>/dev/null || true
  git reset --quiet --hard "$START" --
  exit 1
}

# Leaves the files of the bundle's last commit, what `setup` made, and nothing else.
reset_to_bundle() {
  fetch
  git symbolic-ref HEAD "refs/heads/$BRANCH"
  git reset --quiet --hard FETCH_HEAD --
  git ls-files -z | git update-index --no-assume-unchanged -z --stdin
  git ls-files -z | git update-index --no-skip-worktree -z --stdin
  git reset --quiet --hard FETCH_HEAD --
  git ls-files -z --others --exclude-from="$TOOLS/exclude" | xargs -0 rm -rf --
}
