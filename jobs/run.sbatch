#!/usr/bin/env bash
# Solves one model under Slurm. Submit it from the top of the checkout, or give the program's path in SCIAGENTS:
#
#     sbatch jobs/run.sbatch inputs/power-module.toml --refine 1
#     LAUNCHER=mpirun sbatch --nodes 2 --ntasks 32 jobs/run.sbatch model.toml --set power=120
#
# The result is sciagents-JOBID.hdf and the summary sciagents-JOBID.json; progress and errors go to sciagents-JOBID.log.
#
#SBATCH --job-name=sciagents
#SBATCH --ntasks=4
#SBATCH --cpus-per-task=1
#SBATCH --time=00:30:00
#SBATCH --output=sciagents-%j.log
set -euo pipefail

stem=sciagents-$SLURM_JOB_ID
# Some versions of srun do not inherit --cpus-per-task from the job.
read -ra launcher <<<"${LAUNCHER:-srun --mpi=pmix --cpus-per-task=${SLURM_CPUS_PER_TASK:-1}}"

exec "${launcher[@]}" "${SCIAGENTS:-target/release/sciagents}" run "$@" --json -o "$stem.hdf" >"$stem.json"
