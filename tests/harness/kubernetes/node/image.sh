#!/usr/bin/env bash
# Usage: image.sh BINARIES ARCHIVE
# Writes the images of Gapless and of a pod's sandbox. The first is like the Dockerfile's last stage,
# but is put together from this machine's files, which takes a second and needs no registry.
set -euo pipefail
programs=("$1"/gapless{-child,-parent,ctl} /usr/bin/{bash,curl,grep,install,ls,sleep,stat})
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/root

mkdir -p "$root"/{etc,tmp,usr/{bin,lib,lib64}}
ln -s usr/bin usr/lib usr/lib64 "$root"
cp "${programs[@]}" "$root/usr/bin"
ldd "${programs[@]}" | grep -oP '/\S+(?= \(0x)' | sed 's|^/lib|/usr/lib|' | sort -u |
  xargs cp -L --parents -t "$root"
echo 'root:x:0:0::/root:/bin/bash' >"$root/etc/passwd"
echo 'root:x:0:' >"$root/etc/group"
echo 'hosts: files dns' >"$root/etc/nsswitch.conf"
chmod -R a+rX "$root"
install -d -o 65532 -g 65532 -m 0700 "$root/data"
tar -C "$root" --numeric-owner -cf "$work/layer.tar" .
digest=$(sha256sum "$work/layer.tar" | cut -d' ' -f1)

image_config() {
  cat <<END
{"architecture": "$(dpkg --print-architecture)", "os": "linux", "config": {"Env": ["PATH=/usr/bin"], $1},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$digest"]}}
END
}

image_config '"User": "65532:65532", "WorkingDir": "/data", "Cmd": ["gapless-child"]' >"$work/gapless.json"
image_config '"User": "65535:65535", "Entrypoint": ["sleep", "infinity"]' >"$work/pause.json"
cat >"$work/manifest.json" <<END
[{"Config": "gapless.json", "RepoTags": ["localhost/gapless:test"], "Layers": ["layer.tar"]},
 {"Config": "pause.json", "RepoTags": ["localhost/pause:test"], "Layers": ["layer.tar"]}]
END
tar -C "$work" -cf "$2" manifest.json gapless.json pause.json layer.tar
