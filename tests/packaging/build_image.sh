#!/usr/bin/env bash
# Usage: build_image.sh BARE_ROOT COMPILER_CACHE SOURCE TAG ARCHIVE
# Builds SOURCE's Dockerfile on a bare root, with no registry or daemon, and saves the image
# localhost/gapless:TAG as `docker save` would.
set -euo pipefail
bare_root=$1 compiler_cache=$2 source=$3 image=localhost/gapless:$4 archive=$5
storage=$archive.storage
export BUILDAH_ISOLATION=chroot
buildah=(buildah --root "$storage/root" --runroot "$storage/run" --storage-driver vfs)
rm -rf --one-file-system "$storage" "$archive" "$archive.partial"
trap 'rm -rf --one-file-system "$storage"' EXIT

container=$("${buildah[@]}" from scratch)
"${buildah[@]}" add --quiet "$container" "$bare_root" /
# The compiler's cache serves only builds with the same CI, which decides a flag, and the same LANG.
"${buildah[@]}" config --env PATH=/usr/sbin:/usr/bin ${CI:+--env "CI=$CI"} \
  ${LANG:+--env "LANG=$LANG"} "$container"
"${buildah[@]}" commit --quiet --rm "$container" localhost/bare
"${buildah[@]}" bud --pull-never --build-arg BASE=localhost/bare --tag "$image" \
  --volume "$compiler_cache:/root/.cache/ccache" "$source"
"${buildah[@]}" images
"${buildah[@]}" push --quiet "$image" "docker-archive:$archive.partial:$image"
mv "$archive.partial" "$archive"
