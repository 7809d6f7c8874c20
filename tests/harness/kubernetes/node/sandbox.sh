#!/usr/bin/env bash
# Usage: sandbox.sh LOG_DIRECTORY COMMAND...
# Runs the command in namespaces and cgroups of its own, until it ends or standard input closes.
# Input closes however the caller ends, so nothing is left behind even when the caller is killed.
set -euo pipefail
cgroups=()

# One in each hierarchy, below the caller's own, so that the caller's limits still hold.
make_cgroups() {
  local controllers path hierarchy cgroup
  while IFS=: read -r _ controllers path; do
    [[ -n $controllers ]] || continue
    hierarchy=$(findmnt -nf -t cgroup -O "$controllers" -o TARGET) || continue
    cgroup=$hierarchy$path/gapless-test-$$
    mkdir "$cgroup"
    cgroups+=("$cgroup")
    case ,$controllers, in
      *,cpuset,*)
        cat "$cgroup/../cpuset.cpus" >"$cgroup/cpuset.cpus"
        cat "$cgroup/../cpuset.mems" >"$cgroup/cpuset.mems"
        ;;
      # Niceness counts only within a cgroup, so this one gets the weight of the caller's.
      *,cpu,*) awk -v nice="$(nice)" 'BEGIN { print int(1024 / 1.25 ^ nice) }' >"$cgroup/cpu.shares" ;;
      *,memory,*) echo 8G >"$cgroup/memory.limit_in_bytes" ;;
    esac
  done </proc/self/cgroup
}

# When a namespace's process 1 ends, the kernel ends the others, and frees its mounts and interfaces.
clean_up() {
  local cgroup deadline=$((SECONDS + 60))
  trap '' HUP INT TERM
  jobs -pr | xargs -r kill -KILL || true
  for cgroup in "${cgroups[@]}"; do
    until find "$cgroup" -depth -type d -exec rmdir {} + 2>/dev/null; do
      ((SECONDS < deadline)) || { echo "Could not remove $cgroup" >&2 && exit 1; }
      sleep 0.1
    done
  done
}

trap clean_up EXIT
make_cgroups
(
  for cgroup in "${cgroups[@]}"; do echo "$BASHPID" >"$cgroup/cgroup.procs"; done
  exec setpriv --pdeathsig KILL unshare --net --mount --pid --uts --ipc --cgroup --kill-child \
    "$(dirname "$0")/init.sh" "$@"
) <&0 &
wait $!
