#!/bin/bash
# A cohort as a job array: each task takes its share, and the last to finish leaves the whole table.
#
#     sbatch --array=0-19 --gres=gpu:1 slurm_array.sh SLIDES RESULTS [options of sbc-wsi cohort]
#
# To run one share again, give the array's size: SHARDS=20 sbatch --array=7 slurm_array.sh ...
#SBATCH --job-name=sbc-wsi
#SBATCH --cpus-per-task=16
#SBATCH --mem=16G
#SBATCH --time=08:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120
set -euo pipefail

slides=$1 results=$2
shift 2

# Compiled loops are cached here, since homes are often read-only on compute nodes.
export NUMBA_CACHE_DIR="${NUMBA_CACHE_DIR:-$results/.cache}"

sbc-wsi cohort "$slides" -o "$results" --shard "$SLURM_ARRAY_TASK_ID/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}" "$@" &
cohort=$!

# Slurm requeues a pre-empted job by itself; one that is running out of time has to ask. Both go on from the last block.
trap 'scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID"; wait "$cohort"' USR1
wait "$cohort"
