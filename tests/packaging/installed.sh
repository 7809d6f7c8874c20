#!/usr/bin/env bash
# Usage: installed.sh install|replicate|remove
# The steps of the .deb's check. They change the system, so check.sh runs them in a bare root.
set -euo pipefail
cd /root
units=/lib/systemd/system

# Prints the one fenced block of the installed docs/machines.md that contains $1.
recipe() {
  awk -v RS='```' -v marker="$1" \
    'NR % 2 == 0 && index($0, marker) { sub(/^sh/, ""); print; found++ } END { exit found != 1 }' \
    /usr/share/doc/gapless/docs/machines.md
}

follow() {
  local commands
  commands=$(recipe "$1")
  eval "$commands"
}

# No systemd runs here, so this stands in for `systemctl enable --now UNIT`.
start_unit() {
  local unit=$units/$3.service user home command
  user=$(sed -n 's/^User=//p' "$unit")
  home=$(sed -n 's/^WorkingDirectory=//p' "$unit")
  read -ra command < <(sed -n 's/^ExecStart=//p' "$unit")
  install -d -o "$user" -g "$user" -m 0700 "/var/lib/$(sed -n 's/^StateDirectory=//p' "$unit")"
  env -C "$home" setpriv --reuid "$user" --regid "$user" --init-groups --no-new-privs \
    "${command[@]}" &
  services+=($!)
}

case $1 in
  install)
    apt-get update -qq
    # On its own first, so that nothing else brings a library that the package forgot.
    apt-get install -y -qq --no-install-recommends ./gapless_*.deb >/dev/null
    gapless-child --version
    gapless-parent --version
    gapless-rules --help >/dev/null
    gaplessctl --version
    gaplessctl completion bash | cmp - /usr/share/bash-completion/completions/gaplessctl
    gaplessctl completion zsh | cmp - /usr/share/zsh/vendor-completions/_gaplessctl
    gaplessctl completion fish | cmp - /usr/share/fish/vendor_completions.d/gaplessctl.fish
    follow 'apt-get install' >/dev/null
    ;;
  replicate)
    echo '127.0.0.2 hub-0.example.com hub-1.example.com' >>/etc/hosts
    services=()
    # shellcheck disable=SC2317 # The recipes call it.
    systemctl() { start_unit "$@"; }
    follow 'openssl req'
    follow 'cat >> parent.toml'
    until gaplessctl sites; do
      ((SECONDS < 60)) || { echo "The hub never answered." >&2 && exit 1; }
      sleep 1
    done
    runuser -u gapless-parent -- gapless-parent --config /etc/gapless/parent.toml --check
    follow 'gaplessctl enroll'
    follow 'site.enrolment'
    follow 'status --wait'
    until gaplessctl query node_load1 >/dev/null; do
      ((SECONDS < 120)) || { echo "The hub never got the site's samples." >&2 && exit 1; }
      sleep 1
    done
    follow 'read.token' | grep -F '"child":"shop-7"'
    for service in "${services[@]}"; do
      kill "$service"
      wait "$service"
    done
    ;;
  remove)
    apt-get install -y -qq --no-install-recommends systemd >/dev/null
    # It only warns of a key that it does not know.
    systemd-analyze verify "$units"/gapless-{child,parent}.service 2>&1 | tee complaints
    test ! -s complaints
    systemctl enable gapless-child
    dpkg --install gapless_*.deb
    grep -q site.enrolment /etc/gapless/child.toml
    dpkg --purge gapless
    test ! -e /usr/bin/gapless-child
    test ! -e /etc/gapless/child.toml
    test ! -L /etc/systemd/system/multi-user.target.wants/gapless-child.service
    test -s /var/lib/gapless-parent/gapless-parent-data/FORMAT
    ;;
esac
