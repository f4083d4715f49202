#!/bin/sh
# Runs its arguments on the workers. Muster has told mpirun where the hostfile is.
set -eu

# The workers' host key is the job's own key, so the launcher can check it.
mkdir -p -m 700 ~/.ssh
echo "* $(cat /ssh/id_ed25519.pub)" >~/.ssh/known_hosts
echo "IdentityFile /ssh/id_ed25519" >~/.ssh/config
chmod 600 ~/.ssh/config

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
exec mpirun "$@"
