# sandbox.sh COMMAND... runs a command in namespaces and cgroups of its own,
# until it exits or this script's standard input is closed.
#
# The command's processes, mounts, links and scratch files all end with the
# first process of its PID namespace. Only cgroups outlive their processes, so
# this script stays outside to remove them.
set -euo pipefail
shopt -s nullglob

# hierarchies prints the mount point, the caller's cgroup and the controllers of each hierarchy.
hierarchies() {
  local controllers path
  while IFS=: read -r _ controllers path; do
    if [[ -f /sys/fs/cgroup/cgroup.controllers ]]; then
      # Under cgroup v2 a cgroup that has processes cannot pass controllers on, except for the root.
      [[ $controllers ]] || echo /sys/fs/cgroup / -
    elif [[ $controllers ]]; then
      echo "/sys/fs/cgroup/${controllers#name=}" "$path" "$controllers"
    elif [[ -d /sys/fs/cgroup/unified ]]; then
      echo /sys/fs/cgroup/unified "$path" -
    fi
  done </proc/self/cgroup
}

# remove CGROUP waits for the kernel to finish off the killed processes in it.
remove() {
  for _ in {1..300}; do
    [[ -d $1 ]] || return 0
    find "$1" -depth -type d -delete 2>/dev/null || sleep 0.1
  done
  echo "could not remove the cgroup $1" >&2
}

# inside is the first process of the namespaces. As a shell, it reaps their orphans.
inside() {
  set -euo pipefail
  local dir controllers
  # This comes first, as mount keeps a file of its own there.
  mount --no-mtab -t tmpfs -o mode=755 tmpfs /run
  mkdir /run/tmp
  # Mounted afresh, each hierarchy starts at the sandbox's cgroup.
  umount -R /sys/fs/cgroup
  if [[ $HIERARCHIES == "/sys/fs/cgroup "* ]]; then
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    mkdir /sys/fs/cgroup/init
    echo 0 >/sys/fs/cgroup/init/cgroup.procs
    sed 's/[^ ]\+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
  else
    mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
    while read -r dir _ controllers; do
      mkdir "$dir"
      case $controllers in
      -) mount -t cgroup2 cgroup2 "$dir" ;;
      name=*) mount -t cgroup -o "none,$controllers" cgroup "$dir" ;;
      *) mount -t cgroup -o "$controllers" cgroup "$dir" ;;
      esac
    done <<<"$HIERARCHIES"
  fi
  mount -o remount,bind,ro /sys
  ip link set lo up
  TMPDIR=/run/tmp "$@"
  exit
}

HIERARCHIES=$(hierarchies)
export HIERARCHIES
cgroups=()
trap 'for cgroup in "${cgroups[@]}"; do remove "$cgroup"; done' EXIT
while read -r dir path _; do
  parent=$dir${path%/}
  # These are left only if this script itself was killed.
  for stale in "$parent"/muster-e2e-*; do
    [[ -d /proc/${stale##*-} ]] || remove "$stale"
  done
  cgroup=$parent/muster-e2e-$$
  mkdir "$cgroup"
  cgroups+=("$cgroup")
  if [[ $dir == */cpuset ]]; then
    cat "$parent/cpuset.cpus" >"$cgroup/cpuset.cpus"
    cat "$parent/cpuset.mems" >"$cgroup/cpuset.mems"
  fi
done <<<"$HIERARCHIES"

(
  for cgroup in "${cgroups[@]}"; do echo 0 >"$cgroup/cgroup.procs"; done
  exec setpriv --pdeathsig KILL unshare --cgroup --ipc --mount --net --uts --pid --fork --kill-child --mount-proc \
    bash -c "$(declare -f inside)"'; inside "$@"' sandbox "$@"
) </dev/null &
sandbox=$!
{ read -r _ || kill -KILL $sandbox; } <&0 &>/dev/null &
watcher=$!

status=0
wait $sandbox 2>/dev/null || status=$?
kill $watcher 2>/dev/null || true
exit $status
