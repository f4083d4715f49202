#!/usr/bin/env bash
# Installs what the end-to-end tests need, and skips what is there already.
#
#   install-deps.sh              for make e2e
#   install-deps.sh frameworks   also the other frameworks, for make e2e-frameworks
#
# Debian's packages go on the system, and all else into MUSTER_E2E_CACHE.
set -euo pipefail

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${MUSTER_E2E_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/muster/e2e}

fail() {
  echo "install-deps.sh: $*" >&2
  exit 1
}

# debian FILE=PACKAGE... installs each package whose program or file is missing.
debian() {
  local pair missing=()
  for pair; do
    command -v "${pair%=*}" >/dev/null || missing+=("${pair#*=}")
  done
  ((${#missing[@]})) || return 0
  command -v apt-get >/dev/null || fail "there is no apt-get; install the equivalents of Debian's ${missing[*]}"
  echo "Installing ${missing[*]}"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# cached NAME KEY COMMAND... runs the command, which fills $cache/NAME, unless
# it has done so for this key. The key is written last, so an interrupted
# install is done again.
cached() {
  local dir=$cache/$1 key=$2
  shift 2
  [[ -f $dir/.installed && $(<"$dir/.installed") == "$key" ]] && return
  echo "Installing $dir"
  rm -rf "$dir"
  "$@"
  echo "$key" >"$dir/.installed"
}

# conda_env NAME PACKAGE...
conda_env() {
  local name=$1
  shift
  cached "$name" "$*" micromamba create -y -q -p "$cache/$name" --override-channels -c conda-forge "$@"
}

build_cert_manager() {
  local module
  go -C "$repo/hack/tools/cert-manager" build -o "$cache/cert-manager/bin/cert-manager" .
  module=$(go -C "$repo/hack/tools/cert-manager" list -m -f '{{.Dir}}' github.com/cert-manager/cert-manager)
  install -D -m 644 -t "$cache/cert-manager/crds" "$module"/deploy/crds/*.yaml
}

[[ $# == 0 || $* == frameworks ]] || fail "unknown argument '$*'; expected none, or 'frameworks'"
[[ $(uname) == Linux && $EUID == 0 ]] || fail "the end-to-end tests run real kubelets, which takes root on Linux"
command -v micromamba >/dev/null || fail "micromamba is not on PATH; it installs the kubelet, Helm and PyTorch from conda-forge"

mkdir -p "$cache"
exec 9>"$cache/.lock"
flock 9

debian containerd=containerd runc=runc /usr/lib/cni/bridge=containernetworking-plugins \
  iptables=iptables ip=iproute2 unshare=util-linux

# A kubelet may be three minor versions behind its API server, so this one serves every KUBE_VERSION.
conda_env tools kubernetes-node=1.34 kubernetes-client=1.34 kubernetes-helm coredns
conda_env pytorch python=3.12 pytorch-cpu numpy
cached cert-manager "$(cat "$repo"/hack/tools/cert-manager/{go.mod,*.go} | sha256sum)" build_cert_manager

if [[ $* == frameworks ]]; then
  conda_env lightning python=3.12 pytorch-cpu lightning accelerate
  conda_env jax python=3.12 jax 'jaxlib=*=cpu*'
  conda_env tensorflow python=3.12 tensorflow-cpu
  # Before 3, the tracker ignores the port that it is given.
  conda_env xgboost python=3.12 'py-xgboost>=3=cpu*'
  conda_env mpi python=3.12 openmpi mpi4py openssh
  conda_env mpich python=3.12 mpich mpi4py openssh
fi
