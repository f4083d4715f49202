# node.sh NAME DIR BIN LOGS is the first process of a node's namespaces. It runs
# containerd, the kubelet and kube-proxy, and the node ends when one of them does.
set -euo pipefail
name=$1 dir=$2 bin=$3 logs=$4

echo "$name" >/proc/sys/kernel/hostname
echo 1 >/proc/sys/net/ipv4/ip_forward
echo 0 | tee /proc/sys/net/ipv4/conf/{all,eth0}/send_redirects >/dev/null

# Only the network's sysctls belong to the namespace. The others are the host's.
mount --bind /proc/sys/net /proc/sys/net
mount --rbind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys

# The kubelet sets these for the whole machine, unless it reads the values that it wants.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p "$dir")
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done

# Paths that are compiled in. The overlay lets mount points be made without a write to the host.
mkdir "$dir"/{upper,work}
mount -t overlay -o "lowerdir=/var/lib,upperdir=$dir/upper,workdir=$dir/work" overlay /var/lib
for path in /run/containerd /var/lib/kubelet /var/lib/cni /var/log; do
  mkdir -p $path
  mount -t tmpfs -o mode=755 tmpfs $path
done

containerd --config "$dir/containerd.toml" &>"$logs/$name-containerd.log" &
until [[ -S $dir/containerd.sock ]]; do
  kill -0 $!
  sleep 0.1
done
for image in "$dir"/../images/*.tar; do
  ctr --address "$dir/containerd.sock" --namespace k8s.io images import "$image"
done

"$bin/kubelet" --config "$dir/kubelet.yaml" --kubeconfig "$KUBECONFIG" --node-ip "$NODE_IP" --v 2 &>"$logs/$name-kubelet.log" &
# With no conntrack limit set, kube-proxy leaves the host's table size alone.
"$bin/kube-proxy" --kubeconfig "$KUBECONFIG" --cluster-cidr "$POD_NETWORK" --conntrack-max-per-core 0 \
  --oom-score-adj 0 &>"$logs/$name-kube-proxy.log" &
wait -n
