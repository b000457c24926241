#!/usr/bin/env bash
# couple.sh N RIGHT_WIDTH serial|parallel: couples the two halves of pair2d by preCICE. Each prints a line of JSON.
set -euo pipefail
n=$1 width=$2 scheme=$3
work=$(mktemp -d)
trap 'jobs -p | xargs --no-run-if-empty kill || true; rm -rf "$work"' EXIT
cp "$(dirname "$0")/precice-config.xml" "$work"
cd "$work"
if [[ $scheme == parallel ]]; then
    # The flux is then accelerated and judged too.
    sed --in-place -e 's/serial-implicit/parallel-implicit/' \
        -e '/<data name="U"/{p;s/"U"/"Flux"/}' -e '/convergence-measure/{p;s/"U"/"Flux"/}' precice-config.xml
fi

mkfifo go
python -m benchmark.peers.half Dirichlet "$n" "$width" >left.json &
python -m benchmark.peers.half Neumann "$n" "$width" >right.json &
wait -n
wait -n
cat left.json right.json
