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
set -euo pipefail

stem=sciagents-$SLURM_JOB_ID
read -ra launcher <<<"${LAUNCHER:-srun --mpi=pmix --cpus-per-task=$SLURM_CPUS_PER_TASK}"

exec "${launcher[@]}" "${SCIAGENTS:-target/release/sciagents}" run "$@" --threads "$SLURM_CPUS_PER_TASK" \
    --json -o "$stem.hdf" >"$stem.json"
