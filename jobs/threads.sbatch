#!/usr/bin/env bash
# Like run.sbatch, with few ranks of several threads each. That takes less memory than a rank on every core.
#
#     sbatch --nodes 2 --ntasks 4 --cpus-per-task 16 jobs/threads.sbatch model.toml
#     LAUNCHER='mpirun --bind-to none' sbatch jobs/threads.sbatch model.toml
#
#SBATCH --job-name=sciagents
#SBATCH --ntasks=2
#SBATCH --cpus-per-task=4
#SBATCH --time=00:30:00
#SBATCH --output=sciagents-%j.log
#SBATCH --signal=B:USR1@60
set -euo pipefail

stem=sciagents-$SLURM_JOB_ID
program=${SCIAGENTS:-target/release/sciagents}
# MPICH and its kin reach Slurm through PMI-2, and Open MPI through PMIx.
mpi=pmix
if [[ $(ldd "$(command -v "$program")" 2>&1) =~ libmpich|libmpi\.so\.12 ]]; then
    mpi=pmi2
fi
read -ra launcher <<<"${LAUNCHER:-srun --mpi=${SLURM_MPI_TYPE:-$mpi} --cpus-per-task=${SLURM_CPUS_PER_TASK:-1}}}"

"${launcher[@]}" "$program" run "$@" --threads "$SLURM_CPUS_PER_TASK" \
    --json -o "$stem.hdf" >"$stem.json" &
launched=$!

# srun answers SIGTERM by killing its tasks, but passes SIGUSR1 on, as mpirun does. A signal cuts `wait` short.
trap 'signalled=true; kill -USR1 "$launched" || true' USR1 TERM
signalled=true
while $signalled; do
    signalled=false status=0
    wait "$launched" || status=$?
done
exit "$status"
