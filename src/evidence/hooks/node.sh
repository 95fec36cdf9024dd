#!/bin/sh
# Stands in front of `node`, since a script such as `NODE_OPTIONS=--experimental-vm-modules jest` drops the hook.

hooks=${0%/bin/node}
case ${FAMILIARD_REPORTS:+ }${NODE_OPTIONS:-} in
  *"$hooks/node.cjs"*) ;;
  " "*) export NODE_OPTIONS="${NODE_OPTIONS:-} --require \"$hooks/node.cjs\"" ;;
esac

set -f
IFS=:
for folder in $PATH; do
  [ "$folder" = "$hooks/bin" ] || [ ! -x "$folder/node" ] || exec "$folder/node" "$@"
done
echo "node: not found" >&2
exit 127
