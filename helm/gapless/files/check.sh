#!/usr/bin/env bash
# Usage: check.sh MOUNT... -- PROGRAM FLAG...
# Runs a service's --check before the release's own resources exist. So a mount of the real pod may
# be missing or empty here, and a fault that names a file in such a mount does not count.
set -euo pipefail
shopt -s nullglob

absent=()
while [[ $1 != -- ]]; do
  files=("$1"/*)
  [[ -f $1 ]] || ((${#files[@]})) || absent+=("${1%/}")
  shift
done
program=$2
settings=$(printf '%s\n' "${@:3}" && export -p)
[[ ! $settings =~ --config=([^$'\n']+) ]] || settings+=$'\n'$(<"${BASH_REMATCH[1]}")

names_absent_file() {
  local fault=$1 mount
  # For a credential, a fault has the flag in place of the path, which could be the secret itself.
  if [[ $fault =~ 'cannot read --'([a-z-]+) ]]; then
    fault+=" $(grep -iE "^(--|\"|declare -x GAPLESS_)${BASH_REMATCH[1]//-/[-_]}(\" )?=" <<<"$settings")"
  fi
  for mount in "${absent[@]}"; do
    [[ "$fault " != *[\"\'=\ ]"$mount"[/\"\':\ ]* ]] || return 0
  done
  return 1
}

code=0 faults=0 excused=0
said=$("${@:2}" --check 2>&1) || code=$?
while IFS= read -r line; do
  is_fault=0
  [[ $line != "$program: "* ]] || is_fault=1
  if ((code <= 1)) && names_absent_file "$line"; then
    excused=$((excused + is_fault))
  else
    printf '%s\n' "$line"
    faults=$((faults + is_fault))
  fi
done <<<"$said"

if ((code == 1 && excused > 0 && faults == 0)); then
  echo "$program: the configuration is valid, apart from files that only its own pods have"
  exit 0
fi
((code != 2)) || echo "This chart needs an image of its own release: see image.tag."
exit "$code"
