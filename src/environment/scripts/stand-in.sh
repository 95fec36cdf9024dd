#!/bin/sh -eu
# Stands in for the programs with which a workflow changes its machine, under each of their names. What they would have
# installed is on PATH already, if it could be had. If not, the baseline shows whether it was needed.

case "${0##*/} ${1:-}" in
  "rustup run") shift 2 && exec "$@" ;;
  sudo*)
    while [ "${1#-}" != "$1" ]; do
      case $1 in -u | -g) shift ;; esac
      shift
    done
    exec env "$@"
    ;;
  *) echo "familiard passed over this, since the machine cannot be changed: ${0##*/} $*" >&2 ;;
esac
