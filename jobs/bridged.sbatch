#!/usr/bin/env bash
# One of several jobs that solve a model together. Give the run's folder, a name for this job, and its subdomains:
#
#     sbatch --ntasks 4 jobs/bridged.sbatch shared chips 'die*' model.toml
#     sbatch --ntasks 16 jobs/bridged.sbatch shared cooling 'plate,sink' model.toml
#
# This job leaves NAME.hdf, NAME.json and NAME.saves in that folder. When the time of one job is up, all save and stop;
# submit them again to go on. SCIAGENTS and LAUNCHER are as in run.sbatch.
#
#SBATCH --job-name=sciagents-bridged
#SBATCH --ntasks=2
#SBATCH --cpus-per-task=1
#SBATCH --time=00:30:00
#SBATCH --output=sciagents-%j.log
#SBATCH --signal=B:USR1@120
set -euo pipefail

folder=${1:?give a folder, a name, subdomains and a model}
stem=$folder/${2:?give a name for this job}
only=${3:?give the subdomains of this job}
shift 3
mkdir -p "$folder"
program=${SCIAGENTS:-target/release/sciagents}
# MPICH and its kin reach Slurm through PMI-2, and Open MPI through PMIx.
mpi=pmix
if [[ $(ldd "$(command -v "$program")" 2>&1) =~ libmpich|libmpi\.so\.12 ]]; then
    mpi=pmi2
fi
read -ra launcher <<<"${LAUNCHER:-srun --mpi=${SLURM_MPI_TYPE:-$mpi} --cpus-per-task=${SLURM_CPUS_PER_TASK:-1}}}"

# The first rank runs on the same node as this script.
"${launcher[@]}" "$program" run "$@" \
    --only "$only" --join "$folder/meeting" --listen "$SLURMD_NODENAME" \
    --checkpoint "$stem.saves" --resume --json -o "$stem.hdf" >"$stem.json" &
launched=$!

# srun answers SIGTERM by killing its tasks, but passes SIGUSR1 on, as mpirun does. A signal cuts `wait` short.
trap 'signalled=true; kill -USR1 "$launched" || true' USR1 TERM
signalled=true
while $signalled; do
    signalled=false status=0
    wait "$launched" || status=$?
done
exit "$status"
