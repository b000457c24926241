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
#SBATCH --signal=B:USR1@60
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
program=${SCIAGENTS:-target/release/sciagents}
# MPICH and its kin reach Slurm through PMI-2, and Open MPI through PMIx.
mpi=pmix
if [[ $(ldd "$(command -v "$program")" 2>&1) =~ libmpich|libmpi\.so\.12 ]]; then
    mpi=pmi2
fi
read -ra launcher <<<"${LAUNCHER:-srun --mpi=${SLURM_MPI_TYPE:-$mpi} --cpus-per-task=${SLURM_CPUS_PER_TASK:-1}}}"

"${launcher[@]}" "$program" run "$@" \
    --set "$parameter=${values[SLURM_ARRAY_TASK_ID]}" --json -o "$stem.hdf" >"$stem.json" &
launched=$!

# srun answers SIGTERM by killing its tasks, but passes SIGUSR1 on, as mpirun does. A signal cuts `wait` short.
trap 'signalled=true; kill -USR1 "$launched" || true' USR1 TERM
signalled=true
while $signalled; do
    signalled=false status=0
    wait "$launched" || status=$?
done
exit "$status"
