#!/usr/bin/env bash
# Usage: own-data.sh DIRECTORY
set -euo pipefail
# A mistyped path, such as /var/lib, would be taken from everything else on the node.
if [[ $(stat -c %u "$1") != 65532 && ! -e $1/store/FORMAT ]]; then
  others=$(ls -A --ignore=lost+found "$1")
  if [[ -n $others ]]; then
    echo "child.storage.hostPath has other files: name a directory for the child alone" >&2
    exit 1
  fi
fi
exec install --directory --owner=65532 --group=65532 --mode=0700 "$1"
