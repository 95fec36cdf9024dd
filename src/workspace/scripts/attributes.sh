# shellcheck shell=sh
# Line ends, `ident` and LFS. In a repository that has none of these, no process is started.
#
# A blob with CRLF under `text`, or with an expanded `$Id$` under `ident`, is not what git would store. Its file looks
# changed in every clone, and `git add -A` changes it. So conversion is turned off for such files, until they are edited.
# `text=auto` needs none of this, since git leaves such blobs alone itself.

# Lists such files in the index.
unconverted() {
  git grep --cached -lz -e "$(printf '\r')$" -- ':(attr:text)' ':(attr:!text crlf)' ':(attr:!text crlf=input)' \
    ':(attr:!text !crlf eol=lf)' ':(attr:!text !crlf eol=crlf)' || true
  git grep --cached -lz -e '[$]Id:[^$]*[$]' -- ':(attr:ident)' || true
}

keep_as_is() {
  tr '\n\0' '?\n' <.git/as-is |
    LC_ALL=C sed 's/[][*\\"[:space:]]/?/g; s|.*|/& -text -ident familiard-as-is|' >>.git/info/attributes
}

# Before a commit is checked out. A snapshot's copy has the attributes and alternates of another commit and sandbox.
forget_conversions() {
  : >.git/info/attributes
  echo "$SOURCE/objects" >.git/objects/info/alternates
  [ -e "$TOOLS/git/lfs.config" ] || return 0
  echo "$TOOLS/git/objects" >>.git/objects/info/alternates
  # Here it also overrides what `git lfs install` writes.
  git config --replace-all include.path "$TOOLS/git/lfs.config"
}

# After a commit is checked out. Takes what HEAD was before.
apply_attributes() {
  # Git writes only the files whose blobs differ, though new attributes can change any.
  case $1 in
    ref:* | "$START") ;;
    *) git diff-tree --quiet -r "$1" "$START" -- '*.gitattributes' 2>/dev/null ||
      { rm .git/index && git reset --quiet --hard "$START" --; } ;;
  esac
  [ -n "$CONVERTS" ] || return 0
  unconverted >.git/as-is
  # The mainline's blobs count too, since a harness may merge that.
  [ "$START" = "$MAINLINE" ] || (
    export GIT_INDEX_FILE=.git/trusted.index
    git read-tree "$MAINLINE" && unconverted && rm "$GIT_INDEX_FILE"
  ) >>.git/as-is
  [ -s .git/as-is ] || return 0
  keep_as_is
  xargs -0 rm -f -- <.git/as-is 2>/dev/null || true
  git checkout-index --quiet --force --index -z --stdin <.git/as-is || true
}

# Before the harness's files are added. It may have brought in other blobs or attributes.
protect_unconverted() {
  [ -n "$CONVERTS" ] || [ -e .gitattributes ] || return 0
  unconverted >.git/as-is
  [ ! -s .git/as-is ] || keep_as_is
}

# After they are added. A file that was kept as it is, and that the harness has edited, is stored as git would store it.
convert_edited() {
  [ -s .git/info/attributes ] || return 0
  git ls-files --stage -- ':(attr:familiard-as-is)' >.git/as-is
  cut -d ' ' -f 2 .git/as-is | git --git-dir "$SOURCE" cat-file --batch-check | sed -n 's/ missing$//p' >.git/edited
  [ -s .git/edited ] || return 0
  mv .git/info/attributes .git/as-is.rules
  grep -F -f .git/edited .git/as-is | cut -f 2- |
    git --literal-pathspecs add --renormalize --pathspec-from-file=- || true
  mv .git/as-is.rules .git/info/attributes
}
