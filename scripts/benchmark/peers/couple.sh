#!/usr/bin/env bash
# couple.sh N: runs the two halves of pair2d, coupled by preCICE, and prints a line of JSON for each.
set -euo pipefail
n=${1:?usage: couple.sh N}
work=$(mktemp -d)
trap 'jobs -p | xargs --no-run-if-empty kill || true; rm -rf "$work"' EXIT
cp "$(dirname "$0")/precice-config.xml" "$work"
cd "$work"

mkfifo go
python -m benchmark.peers.half Dirichlet "$n" >left.json &
python -m benchmark.peers.half Neumann "$n" >right.json &
wait -n
wait -n
cat left.json right.json
