// The parts of a workspace's scripts that deal with attributes, LFS and submodules. Like the rest, they run in the
// sandbox. In a repository with none of these, they start no process.

import { shellWords } from "../../text/plain.ts";

const AS_IS_RULES = ".git/info/attributes";

/**
 * A blob with CRLF under `text`, or with an expanded `$Id$` under `ident`, is not what git would store. Its file looks
 * changed in every clone, and `git add -A` changes it. `unconverted` lists those in the index, and `keep_as_is` turns
 * conversion off for such a list. `text=auto` needs none of this, since git leaves such blobs alone itself.
 */
const AS_IS = String.raw`
  unconverted() {
    git grep --cached -lz -e "$(printf '\r')$" -- ':(attr:text)' ':(attr:!text crlf)' ':(attr:!text crlf=input)' \
      ':(attr:!text !crlf eol=lf)' ':(attr:!text !crlf eol=crlf)' || true
    git grep --cached -lz -e '[$]Id:[^$]*[$]' -- ':(attr:ident)' || true
  }
  keep_as_is() {
    tr '\n\0' '?\n' <"$1" | LC_ALL=C sed 's/[][*\\"[:space:]]/?/g; s|.*|/& -text -ident familiard-as-is|' >>${AS_IS_RULES}
  }
`;

/** Before a commit is checked out. A snapshot's copy has the attributes and alternates of another commit and sandbox. */
export const BEFORE_CHECKOUT = `
  : >${AS_IS_RULES}
  read -r previous <.git/HEAD
  echo "$SOURCE/objects" >.git/objects/info/alternates
  if [ -e "$TOOLS/git/lfs.config" ]; then
    echo "$TOOLS/git/objects" >>.git/objects/info/alternates
    # Here it also overrides what "git lfs install" writes.
    git config --replace-all include.path "$TOOLS/git/lfs.config"
  fi
`;

/**
 * `fill` checks out each submodule whose commit the host has supplied, and theirs in turn. `.git/filled` lists them, so
 * that `fill prune` can take from a snapshot's copy those that this commit or this run does not have.
 */
const FILL = String.raw`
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
      cd "./$path"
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
`;

/**
 * The `post-index-change` hook, whose first argument says that git has updated the files. A merge moves a submodule's
 * pointer and not its folder, and then `git add -A` would move the pointer back.
 */
export function submoduleHook(tools: string): string {
  return `#!/bin/sh -e
  [ "$1" = 1 ] && [ -d .git ] || exit 0
  unset $(git rev-parse --local-env-vars)
  git() { command git -c core.hooksPath=/dev/null "$@"; }
  TOOLS=${shellWords([tools])}
  ${FILL}
  fill keep
  `;
}

/** After a commit is checked out. The mainline's blobs count too, since a harness may merge that. */
export const AFTER_CHECKOUT = `
  # Git writes only the files whose blobs differ, though new attributes can change any.
  case $previous in
    ref:* | "$START") ;;
    *) git diff-tree --quiet -r "$previous" "$START" -- '*.gitattributes' 2>/dev/null ||
      { rm .git/index && git reset --quiet --hard "$START" --; } ;;
  esac
  if [ -n "$CONVERTS" ]; then
    ${AS_IS}
    unconverted >.git/as-is
    [ "$START" = "$MAINLINE" ] || (
      export GIT_INDEX_FILE=.git/trusted.index
      git read-tree "$MAINLINE" && unconverted && rm "$GIT_INDEX_FILE"
    ) >>.git/as-is
    if [ -s .git/as-is ]; then
      keep_as_is .git/as-is
      xargs -0 rm -f -- <.git/as-is 2>/dev/null || true
      git checkout-index --quiet --force --index -z --stdin <.git/as-is || true
    fi
  fi
  if [ -d "$TOOLS/git/submodules" ] || [ -e .git/filled ]; then
    ${FILL}
    fill prune
    mkdir -p .git/hooks && ln -sf "$TOOLS/git/post-index-change" .git/hooks/
  fi
`;

/**
 * Before the harness's files are added. It may have brought in other blobs or attributes. `$submodules` lists the paths
 * not to add: a submodule's folder is behind its pointer after a merge, and ahead of it after a commit in there.
 */
export const BEFORE_ADDING = String.raw`
  if [ -n "$CONVERTS" ] || [ -e .gitattributes ]; then
    ${AS_IS}
    unconverted >.git/as-is
    [ ! -s .git/as-is ] || keep_as_is .git/as-is
  fi
  submodules=
  [ ! -s .git/filled ] || submodules=$(while IFS= read -r path; do [ ! -e "./$path/.git" ] || printf '%s\n' "$path"; done <.git/filled)
`;

/** After the harness's files are added. A file that was kept as it is, and that the harness has edited, is stored as git would store it. */
export const AFTER_ADDING = `
  if [ -s ${AS_IS_RULES} ]; then
    git ls-files --stage -- ':(attr:familiard-as-is)' >.git/as-is
    cut -d ' ' -f 2 .git/as-is | git --git-dir "$SOURCE" cat-file --batch-check | sed -n 's/ missing$//p' >.git/edited
    if [ -s .git/edited ]; then
      mv ${AS_IS_RULES} .git/as-is.rules
      grep -F -f .git/edited .git/as-is | cut -f 2- | git --literal-pathspecs add --renormalize --pathspec-from-file=- || true
      mv .git/as-is.rules ${AS_IS_RULES}
    fi
  fi
`;
