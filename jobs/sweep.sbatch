#!/usr/bin/env bash
# Solves a model for each of some values of a parameter, as an array with one task a value:
#
#     sbatch --array 0-2 jobs/sweep.sbatch power 60,90,120 inputs/power-module.toml
#
# Task N leaves sciagents-JOBID_N.hdf, .json and .log. SCIAGENTS and LAUNCHER are as in run.sbatch.
#
#SBATCH --job-name=sciagents-sweep
#SBATCH --ntasks=2
#SBATCH --cpus-per-task=1
#SBATCH --time=00:30:00
#SBATCH --output=sciagents-%A_%a.log
set -euo pipefail

parameter=${1:?give a parameter, its values and a model}
IFS=, read -ra values <<<"${2:?give the values, with commas between them}"
shift 2
last=$((${#values[@]} - 1))
if [[ -z ${SLURM_ARRAY_TASK_ID:-} ]] || ((SLURM_ARRAY_TASK_ID > last)); then
    echo "error: there are ${#values[@]} values; submit with --array 0-$last" >&2
    exit 2
fi

stem=sciagents-${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
read -ra launcher <<<"${LAUNCHER:-srun --mpi=pmix --cpus-per-task=${SLURM_CPUS_PER_TASK:-1}}"

exec "${launcher[@]}" "${SCIAGENTS:-target/release/sciagents}" run "$@" \
    --set "$parameter=${values[SLURM_ARRAY_TASK_ID]}" --json -o "$stem.hdf" >"$stem.json"
