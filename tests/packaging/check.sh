#!/usr/bin/env bash
# Usage: [DEBIAN=12|13] tests/packaging/check.sh [deb|image|cluster|demo|test]... [-- ARGUMENTS OF PYTEST]
# Tries the packages, and a clone of HEAD, each on a bare Debian of its own. By default that is this
# machine's release. Needs root.
set -euo pipefail
cd "$(dirname "$0")/../.."

# What is mounted or started below ends with these namespaces, however the script ends.
if (($$ != 1)); then
  ((EUID == 0)) || { echo "This needs root, for debootstrap and chroot." >&2 && exit 1; }
  exec unshare --mount --pid --fork --kill-child --mount-proc tests/packaging/check.sh "$@"
fi

checks=()
while (($#)) && [[ $1 != -- ]]; do
  [[ $1 =~ ^(deb|image|cluster|demo|test)$ ]] || { sed -n 's/^# Usage/Usage/p' "$0" >&2 && exit 2; }
  checks+=("$1")
  shift
done
((${#checks[@]})) || checks=(deb image demo test)
pytest_arguments=("${@:2}")

# shellcheck source=/dev/null
own_release=$(. /etc/os-release && echo "${VERSION_ID:-}")
release=${DEBIAN:-$own_release}
case $release in
  12) suite=bookworm ;;
  13) suite=trixie ;;
  *) echo "Set DEBIAN to 12 or 13." >&2 && exit 2 ;;
esac

# Not within the checkout, which an image's build would have to walk.
work=${PACKAGING_DIR:-/var/tmp/gapless-packaging}
base=$work/$suite
root=$work/root
compiler_cache=$(ccache --get-config cache_dir)
inside=(chroot "$root" env -i HOME=/root PATH=/usr/local/bin:/usr/sbin:/usr/bin
  DEBIAN_FRONTEND=noninteractive "CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-}"
  "CI=${CI:-}")
mkdir -p "$work" "$compiler_cache"
exec {lock}>"$work/lock"
flock --nonblock "$lock" || { echo "Another check is using $work." >&2 && exit 1; }

make_base() {
  [[ ! -d $base ]] || return 0
  rm -rf --one-file-system "$base.partial"
  debootstrap --variant=minbase "$suite" "$base.partial" ${MIRROR:+"$MIRROR"}
  chroot "$base.partial" apt-get clean
  mv "$base.partial" "$base"
}

remove_root() {
  if mountpoint -q "$root"; then umount --recursive "$root"; fi
  rm -rf --one-file-system "$root"
}

make_root() {
  remove_root
  cp -a "$base" "$root"
  printf '127.0.0.1 localhost %s\n' "$(hostname)" >"$root/etc/hosts"
  mkdir -p "$root"/{dev/shm,dev/pts,root/.cache/ccache}
  mount --bind "$root" "$root"
  mount -t proc proc "$root/proc"
  mount -t sysfs -o ro sysfs "$root/sys"
  mount -t tmpfs tmpfs "$root/dev/shm"
  mount -t devpts -o newinstance,ptmxmode=666 devpts "$root/dev/pts"
  mount --bind "$compiler_cache" "$root/root/.cache/ccache"
}

make_root_with_clone() {
  make_root
  git clone --quiet --no-hardlinks . "$root/root/gapless"
}

check_deb() {
  local built=build
  # A package fits only the release whose libraries it was built with.
  if [[ $release == "$own_release" ]]; then
    ./run package
  else
    make_root_with_clone
    "${inside[@]}" /root/gapless/run package
    built=$work
    rm -f "$built"/gapless_*.deb
    cp "$root"/root/gapless/build/gapless_*.deb "$built"
  fi
  make_root
  cp "$built"/gapless_*.deb tests/packaging/installed.sh "$root/root/"
  "${inside[@]}" /root/installed.sh install
  tests/packaging/offline.sh "${inside[@]}" /root/installed.sh replicate
  "${inside[@]}" /root/installed.sh remove
}

# Once in a run.
build_image() {
  [[ -z ${image:-} ]] || return 0
  image=$work/$suite-built.tar
  tests/packaging/build_image.sh "$base" "$compiler_cache" . built "$image"
}

check_image() {
  build_image
  tests/packaging/image.sh "$image" "$work/containers"
}

# The chart's tests under a real kubelet, with the Dockerfile's image, and an upgrade from release 0.1.0.
check_cluster() {
  local released=$work/released released_image=$work/$suite-released.tar lacking
  [[ $release == 12 ]] || { echo "Release 0.1.0 builds only with DEBIAN=12." >&2 && exit 2; }
  lacking=$(PYTHONPATH=tests /usr/bin/python3 -c \
    'from harness.kubernetes.node.cluster import obstacle; print(obstacle())')
  [[ -z $lacking ]] || { echo "A real kubelet needs $lacking." >&2 && exit 1; }
  mkdir -p "$released"
  git archive c685869 | tar -x -C "$released"
  [[ -f $released_image ]] ||
    tests/packaging/build_image.sh "$base" "$compiler_cache" "$released" released "$released_image"
  build_image
  GAPLESS_IMAGES="$image $released_image" GAPLESS_RELEASED_CHART=$released/helm/gapless \
    /usr/bin/python3 -m pytest tests/e2e/helm/node/{test_kubelet,check_path,check_upgrade}.py \
    "${pytest_arguments[@]}"
}

check_demo() {
  make_root_with_clone
  "${inside[@]}" /root/gapless/run demo
}

check_test() {
  make_root_with_clone
  # With micromamba, and the authorities that it trusts here, no test is skipped for want of a tool.
  if command -v micromamba >/dev/null; then
    cp "$(command -v micromamba)" "$root/usr/local/bin/"
    cp "${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}" "$root/root/authorities.crt"
    echo "ssl_verify: /root/authorities.crt" >"$root/root/.mambarc"
  fi
  "${inside[@]}" /root/gapless/run test "${pytest_arguments[@]}"
}

make_base
for check in "${checks[@]}"; do
  SECONDS=0
  "check_$check"
  remove_root
  echo "== $check passed in $SECONDS s"
done
