#!/usr/bin/env bash
# Usage: image.sh ARCHIVE STORAGE
# Runs a pair in the image that build_image.sh has saved.
set -euo pipefail
archive=$1 storage=$2
export BUILDAH_ISOLATION=chroot
buildah=(buildah --root "$storage/root" --runroot "$storage/run" --storage-driver vfs)
trap '"${buildah[@]}" rm --all >/dev/null; "${buildah[@]}" rmi --all --force >/dev/null' EXIT

container=$("${buildah[@]}" from --quiet "docker-archive:$archive")
mounts=(--volume "$storage/node-data:/data")
rm -rf "$storage/node-data"
mkdir "$storage/node-data"

# The chart's init container, at a pod's first start and at its next.
pod=helm/gapless/templates/_pod.tpl
read -ra own_data < <(sed -n 's/.*command: \[\(install.*\)\]/\1/p' "$pod" | tr -d ,)
for _ in 1 2; do
  "${buildah[@]}" run --user 0:65532 "${mounts[@]}" "$container" -- \
    setpriv --bounding-set=-all,+chown,+fowner --inh-caps=-all "${own_data[@]}"
done

while read -r file path; do
  mounts+=(--volume "$path:/host/proc/$file:ro")
done < <(sed -n 's|^\([a-z1/]*\): /proc|\1 /proc|p' "$pod")

# The pair's own network has only loopback, so a figure of any other device is the machine's.
tests/packaging/offline.sh "${buildah[@]}" run "${mounts[@]}" "$container" -- bash -eux <<'END'
test "$(id -u)" = 65532
gapless-child --name edge --proc-dir /host/proc &
gapless-parent --child 127.0.0.1:7410 &
until curl -sg '127.0.0.1:7421/api/v1/export?match[]=node_network_receive_bytes_total' |
  grep -F 'child="edge"'; do
  test "$SECONDS" -lt 60
  sleep 1
done
gaplessctl status --wait --timeout 1m
gapless-rules --help >/dev/null
kill %1 %2
wait %1
wait %2
END
