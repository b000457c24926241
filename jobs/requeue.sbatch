#!/usr/bin/env bash
# Like run.sbatch, for a run that is longer than the queue allows. Shortly before its time is up, the job saves and goes
# back into the queue, until the run is done. A job that Slurm requeues after losing a node goes on too.
#
#     sbatch --time 4:00:00 --ntasks 64 jobs/requeue.sbatch model.toml
#     sciagents control sciagents-JOBID.saves status
#
# To go on from the checkpoints of another job, give their folder in SAVES.
#
#SBATCH --job-name=sciagents
#SBATCH --ntasks=4
#SBATCH --cpus-per-task=1
#SBATCH --time=00:30:00
#SBATCH --output=sciagents-%j.log
#SBATCH --open-mode=append
#SBATCH --requeue
#SBATCH --signal=B:USR1@120
set -euo pipefail

stem=sciagents-$SLURM_JOB_ID
program=${SCIAGENTS:-target/release/sciagents}
# MPICH and its kin reach Slurm through PMI-2, and Open MPI through PMIx.
mpi=pmix
if [[ $(ldd "$(command -v "$program")" 2>&1) =~ libmpich|libmpi\.so\.12 ]]; then
    mpi=pmi2
fi
read -ra launcher <<<"${LAUNCHER:-srun --mpi=${SLURM_MPI_TYPE:-$mpi} --cpus-per-task=${SLURM_CPUS_PER_TASK:-1}}}"

"${launcher[@]}" "$program" run "$@" --checkpoint "${SAVES:-$stem.saves}" --resume \
    --json -o "$stem.hdf" >"$stem.json" &
launched=$!

# srun answers SIGTERM by killing its tasks, but passes SIGUSR1 on, as mpirun does. A signal cuts `wait` short.
cancelled=false
trap 'signalled=true; kill -USR1 "$launched" || true' USR1
trap 'signalled=true cancelled=true; kill -USR1 "$launched" || true' TERM
signalled=true
while $signalled; do
    signalled=false status=0
    wait "$launched" || status=$?
done

if ((status == 4)) && ! $cancelled; then
    exec scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
