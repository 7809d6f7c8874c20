#!/usr/bin/env bash
# Usage: boot.sh CNI_PLUGINS IMAGE_ARCHIVE...
# Starts the cluster within the sandbox, and ends as soon as one of its programs does.
set -euo pipefail
[[ $PPID == 1 && -d /run/home ]] || { echo "Only sandbox.sh may run this." >&2 && exit 1; }

# The files of config/ name these too.
node=node-a node_ip=10.244.0.1 services=10.96.0.0/24 api_service=10.96.0.1

# Usage: cover FILE TEXT
cover() {
  local copy
  copy=$(mktemp)
  echo "$2" >"$copy"
  mount --bind "$copy" "$1"
}

# The kubelet insists on these values. It is shown plain files, and the kernel's stay as they are.
feign_kernel_settings() {
  local setting
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    cover "/proc/sys/${setting%=*}" "${setting#*=}"
  done
}

# The node has a bridge for its pods, and no way to anything else.
make_network() {
  hostname "$node"
  cover /etc/hosts "127.0.0.1 localhost"$'\n'"$node_ip $node"
  [[ ! -f /etc/resolv.conf ]] || cover /etc/resolv.conf "nameserver $node_ip"
  # Without an address of its own, a bridge changes it as pods come and go.
  ip link add cni0 address 02:00:00:00:00:01 type bridge
  ip address add "$node_ip/24" dev cni0
  ip link set cni0 up
  ip route add "$services" dev cni0
  echo 1 >/proc/sys/net/ipv4/ip_forward
}

# One key serves the API server, its service accounts and its calls to the kubelet.
make_credentials() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,1,system:masters" >tokens.csv
  echo "Authorization: Bearer $token" >authorization
  sed -i "s/TOKEN/$token/" kubeconfig
  openssl ecparam -genkey -name prime256v1 -noout -out api.key
  openssl req -x509 -key api.key -subj /CN=apiserver -out api.crt \
    -addext "subjectAltName=IP:$node_ip,IP:$api_service"
}

start() {
  { "$@" &>"/var/log/$1.log" || echo "$1 ended: $(tail -n 5 "/var/log/$1.log")"; } &
  started=$((${started:-0} + 1))
}

# The caller has the deadline.
await() {
  echo "Waiting for: $*"
  until "$@" &>/dev/null; do
    (($(jobs -pr | wc -l) == started))
    sleep 0.3
  done
}

cp -r "$(dirname "$0")/config" /run/node
cd /run/node
ln -s "$1" cni-plugins
echo "maxOpenFiles: $(ulimit -n)" >>kubelet.yaml
feign_kernel_settings
make_network
make_credentials

start containerd --config containerd.toml
start etcd --data-dir etcd --unsafe-no-fsync
start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address="$node_ip" \
  --tls-cert-file=api.crt --tls-private-key-file=api.key --token-auth-file=tokens.csv \
  --kubelet-client-certificate=api.crt --kubelet-client-key=api.key \
  --kubelet-preferred-address-types=InternalIP --authorization-mode=RBAC \
  --service-account-key-file=api.key --service-account-signing-key-file=api.key \
  --service-account-issuer=https://kubernetes.default.svc --service-cluster-ip-range="$services"
await ctr version
for archive in "${@:2}"; do ctr -n k8s.io images import "$archive"; done
await curl --fail --cacert api.crt --header @authorization "https://$node_ip:6443/readyz"
start kube-controller-manager --kubeconfig=kubeconfig --secure-port=0 --leader-elect=false \
  --root-ca-file=api.crt --flex-volume-plugin-dir=/var/lib/kubelet/volume-plugins
start kube-scheduler --kubeconfig=kubeconfig --secure-port=0 --leader-elect=false
start kubelet --config=kubelet.yaml --kubeconfig=kubeconfig --node-ip="$node_ip"
start kube-proxy --config=kube-proxy.yaml
start coredns -conf Corefile
await kubectl wait --for=condition=Ready "node/$node" --timeout=5s
await kubectl get serviceaccount default
touch /var/log/ready
wait -n
