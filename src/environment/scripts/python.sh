#!/bin/sh -eu
# Runs inside the sandbox, as `familiard-python PROGRAM`. CI installs packages into its Python, but the sandbox's is
# read-only. This makes one in the home folder, from links to the real one's files, and prints the folder of its programs.
# A virtual environment would not do, since `uv pip install --system` passes those over.

real=$("$1" -c 'import os, sys; print(os.path.realpath(sys.executable))')
name=$("$1" -c 'import os; print(os.path.basename(os.path.dirname(os.__file__)))')
prefix=${real%/bin/*}
copy=$HOME/.python/$name
echo "$copy/bin"
[ ! -d "$copy" ] || exit 0
mkdir -p "$copy/bin"

# A distribution's Python has a layout of its own. Its pip installs under ~/.local.
if [ "$prefix" = /usr ]; then
  ln -s "$real" "$copy/bin/python"
  exit 0
fi

mkdir -p "$copy/lib/$name/site-packages"
cp "$real" "$copy/bin/$name"
ln -s "$name" "$copy/bin/python3"
ln -s "$name" "$copy/bin/python"
# Some packages install headers.
mkdir "$copy/include"
cp -rs "$prefix/include/$name"* "$copy/include" || :
find "$prefix/lib/" -mindepth 1 -maxdepth 1 ! -name "$name" -exec ln -s -t "$copy/lib" {} +
find "$prefix/lib/$name/" -mindepth 1 -maxdepth 1 ! -name site-packages ! -name EXTERNALLY-MANAGED \
  -exec ln -s -t "$copy/lib/$name" {} +
"$copy/bin/python" -m ensurepip --default-pip >&2
