# shellcheck shell=sh
# Checks out the submodules whose commits the host has fetched. In a repository that has none, no process is started.

start_submodules() {
  [ -d "$TOOLS/git/submodules" ] || [ -e .git/filled ] || return 0
  fill prune
  mkdir -p .git/hooks && ln -sf "$TOOLS/git/post-index-change" .git/hooks/
}

# The `post-index-change` hook, whose first argument says that git has updated the files. A merge moves a submodule's
# pointer and not its folder, and then `git add -A` would move the pointer back.
after_index_change() {
  [ "$1" = 1 ] && [ -d .git ] || exit 0
  # shellcheck disable=SC2046 # It is a list.
  unset $(git rev-parse --local-env-vars)
  fill keep
}

# These are not added: a submodule's folder is behind its pointer after a merge, and ahead of it after a commit in there.
filled_submodules() {
  [ -s .git/filled ] || return 0
  while IFS= read -r path; do [ ! -e "./$path/.git" ] || printf '%s\n' "$path"; done <.git/filled
}

# Fills each submodule, and theirs in turn. `.git/filled` lists them, so that `fill prune` can take from a snapshot's
# copy those that this commit or this run does not have.
fill() {
  git ls-files --stage | sed -n 's/^160000 \([0-9a-f]*\) 0./\1 /p' | while read -r commit path; do
    if [ -d "$TOOLS/git/submodules/$commit" ] && [ -d "./$path" ]; then printf '%s %s\n' "$commit" "$path"; fi
  done >.git/supplied
  if [ "$1" = prune ] && [ -e .git/filled ]; then
    cut -d ' ' -f 2- .git/supplied | grep -vxF -f - .git/filled | while IFS= read -r path; do
      [ -e "./$path/.git" ] || continue
      rm -rf "./$path"
      git ls-files -z -- ":(literal)$path" | git checkout-index --force --index -z --stdin
    done
    rm .git/filled
  fi
  [ -s .git/supplied ] || return 0
  cut -d ' ' -f 2- .git/supplied >>.git/filled && sort -u -o .git/filled .git/filled
  git config submodule.active .
  while read -r commit path; do (
    supplied="$TOOLS/git/submodules/$commit"
    [ -d "./$path/.git" ] || { rm -rf "./$path" && git init --quiet --template= "./$path"; }
    cd "./$path" || exit
    read -r current <.git/HEAD
    echo "$supplied/objects" >.git/objects/info/alternates
    [ ! -e "$supplied/shallow" ] || cat "$supplied/shallow" >.git/shallow
    if [ "$current" != "$commit" ]; then
      echo "$commit" >.git/HEAD
      git read-tree --reset -u HEAD
    fi
    if [ -e .gitmodules ] || [ -e .git/filled ]; then fill "$1"; fi
  ) </dev/null; done <.git/supplied
}
