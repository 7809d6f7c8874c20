#!/usr/bin/env bash
# Usage: init.sh LOG_DIRECTORY COMMAND...
# Process 1 of sandbox.sh. It puts the machine's settings out of reach, prints its own process id as
# the machine numbers it, and runs the command.
set -euo pipefail
(($$ == 1)) || { echo "Only sandbox.sh may run this." >&2 && exit 1; }

# What a node writes is kept in memory, and so goes with the namespace. Only its logs stay.
replace_state() {
  # This comes first, or mount would make a /run/mount on the machine.
  mount --no-mtab -t tmpfs tmpfs /run
  mount -t tmpfs tmpfs /var/lib
  mount --bind "$1" /var/log
  mkdir /run/home /run/tmp
}

# The hierarchies that the machine has, and no new one. Each is rooted at the sandbox's cgroup.
replace_sys() {
  local hierarchies directory options
  hierarchies=$(findmnt -nr -t cgroup -o TARGET,FS-OPTIONS)
  mount -t sysfs sysfs /sys
  mount -o remount,bind,ro /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r directory options; do
    mkdir "$directory"
    mount -t cgroup -o "$options" cgroup "$directory"
  done <<<"$hierarchies"
}

# Of the kernel's settings only net/ stays writable, which belongs to the network namespace.
replace_proc() {
  mount -t proc proc /proc
  mount --bind /proc/sys/net /proc/sys/net
  mount --rbind /proc/sys /proc/sys
  mount -o remount,bind,ro /proc/sys
}

read -r outer_pid _ </proc/self/stat
replace_state "$1"
replace_sys
replace_proc
mount -o remount,bind,ro / # With `bind`, this changes only our own view of it.
mount --make-rshared /
ip link set lo up
echo "$outer_pid"

"${@:2}" >&2 &
cat <&0 >/dev/null &
wait -n
