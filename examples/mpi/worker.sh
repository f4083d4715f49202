#!/bin/sh
# Serves SSH for the launcher until Muster stops the pod.
set -eu

# With host ports, the launcher comes to the first of the pod's block.
ports=${MUSTER_PORTS:-22}
mkdir -p /run/sshd
exec "$(command -v sshd)" -D -e -f /dev/null -p "${ports%%,*}" -h /ssh/id_ed25519 \
	-o AuthorizedKeysFile=/ssh/id_ed25519.pub -o StrictModes=no \
	-o PasswordAuthentication=no -o KbdInteractiveAuthentication=no -o "SetEnv=PATH=$PATH"
