#!/usr/bin/env bash
# Usage: test.sh HOST...
# What `helm test` runs: each host is ready and guards its samples, and some child is being copied.
set -euo pipefail
hosts=("$@")

# Usage: get HOST PATH [OPTIONS OF CURL]
get() {
  local target=("http://localhost:$PORT$2")
  if [[ -n ${CERTIFICATE_NAME:-} ]]; then
    target=(--cacert "$CA_FILE" "https://$CERTIFICATE_NAME:$PORT$2")
  fi
  curl --silent --show-error --globoff --max-time 10 --connect-to "::$1:" "${@:3}" "${target[@]}"
}

# Usage: answers CODE HOST PATH [OPTIONS OF CURL]
answers() {
  local code
  code=$(get "${@:2}" --output /dev/null --write-out '%{http_code}') || return
  echo "The answer was $code."
  [[ $code == "$1" ]]
}

has_whole_copy() {
  local host
  for host in "${hosts[@]}"; do
    get "$host" /metrics | grep '^gapless_replication_completion_ratio{.*} 1$' && return
  done
  echo "No host has a gapless_replication_completion_ratio of 1."
  return 1
}

# Usage: expect WHAT COMMAND...
# Attempts fail while the pods start, so only the last one's words are shown, and only on giving up.
expect() {
  local said
  until said=$("${@:2}" 2>&1); do
    ((SECONDS < ${TIMEOUT_SECONDS:-240})) || { echo "FAILED: $1"$'\n'"$said" && exit 1; }
    sleep 1
  done
  echo "ok: $1"
}

export_path='/api/v1/export?match[]=gapless_helm_test'
for host in "${hosts[@]}"; do
  expect "$host is ready" answers 200 "$host" /readyz
  if [[ -n ${CERTIFICATE_NAME:-} ]]; then
    expect "$host refuses a read without a token" answers 401 "$host" "$export_path"
  fi
  if [[ -n ${READ_TOKEN:-} ]]; then
    expect "$host allows a read with the token" \
      answers 200 "$host" "$export_path" --oauth2-bearer "${READ_TOKEN//[^!-~]/}"
  fi
done
if [[ $HAS_CHILDREN == true ]]; then
  expect "a parent has all of a child" has_whole_copy
fi
