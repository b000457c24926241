#!/usr/bin/env bash
# Solves one model under Slurm. Submit it from the top of the checkout, or give the program's path in SCIAGENTS:
#
#     sbatch jobs/run.sbatch inputs/power-module.toml --refine 1
#     LAUNCHER=mpirun sbatch --nodes 2 --ntasks 32 jobs/run.sbatch model.toml --set power=120
#
# The result is sciagents-JOBID.hdf and the summary sciagents-JOBID.json; progress and errors go to sciagents-JOBID.log.
# A minute before its time is up, the run stops and writes what it has solved.
#
#SBATCH --job-name=sciagents
#SBATCH --ntasks=4
#SBATCH --cpus-per-task=1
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
# Some versions of srun do not inherit --cpus-per-task from the job.
read -ra launcher <<<"${LAUNCHER:-srun --mpi=${SLURM_MPI_TYPE:-$mpi} --cpus-per-task=${SLURM_CPUS_PER_TASK:-1}}}"

"${launcher[@]}" "$program" run "$@" --json -o "$stem.hdf" >"$stem.json" &
launched=$!

# srun answers SIGTERM by killing its tasks, but passes SIGUSR1 on, as mpirun does. A signal cuts `wait` short.
trap 'signalled=true; kill -USR1 "$launched" || true' USR1 TERM
signalled=true
while $signalled; do
    signalled=false status=0
    wait "$launched" || status=$?
done
exit "$status"
