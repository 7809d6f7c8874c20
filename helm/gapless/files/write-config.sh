#!/usr/bin/env bash
# Usage: write-config.sh [/FILE LINE...]... [-- COMMAND...]
set -euo pipefail
while (($#)) && [[ $1 != -- ]]; do
  if [[ $1 == /* ]]; then exec 3>"$1"; else printf '%s\n' "$1" >&3; fi
  shift
done
exec "${@:2}"
