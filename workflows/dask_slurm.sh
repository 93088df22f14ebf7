#!/bin/bash
# A cohort on Dask: this small job hands slides to workers, which are Slurm jobs of their own.
# Unlike an array it balances the load, and replaces workers that are pre-empted.
#
#     sbatch dask_slurm.sh SLIDES RESULTS CLUSTER.yaml [options of sbc-wsi cohort]
#
# Start CLUSTER.yaml from configs/clusters/slurm.yaml.
#SBATCH --job-name=sbc-wsi-scheduler
#SBATCH --cpus-per-task=1
#SBATCH --mem=2G
#SBATCH --time=24:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

slides=$1 results=$2 cluster=$3
shift 3

export NUMBA_CACHE_DIR="${NUMBA_CACHE_DIR:-$(realpath -m "$results")/.cache}"
exec sbc-wsi cohort "$slides" -o "$results" --cluster "$cluster" "$@"
