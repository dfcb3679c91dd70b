#!/usr/bin/env bash
# Usage: dist_train.sh CONFIG GPUS [flags of mstan train]
# On several machines, set NNODES, NODE_RANK and MASTER_ADDR on each. Without CUDA, GPUS is processes.
set -euo pipefail
[ $# -ge 2 ] || { echo "usage: $0 CONFIG GPUS [flags of mstan train]" >&2; exit 2; }

exec torchrun --nnodes "${NNODES:-1}" --node-rank "${NODE_RANK:-0}" --nproc-per-node "$2" \
  --master-addr "${MASTER_ADDR:-127.0.0.1}" --master-port "${PORT:-29500}" \
  "$(dirname "$0")/train.py" "$1" --launcher pytorch "${@:3}"
