#!/usr/bin/env bash
# install.sh DIR/env          FEniCSx 0.11
# install.sh DIR/env-precice  FEniCSx 0.10 with Nutils and preCICE, whose build pins a Python too old for FEniCSx 0.11
set -euo pipefail
folder=${1:?usage: install.sh DIR/env or DIR/env-precice}

# OpenBLAS is named because BLIS and the reference LAPACK might be chosen instead.
create() {
    mkdir -p "$(dirname "$folder")"
    micromamba create --yes --prefix "$folder" --override-channels --channel conda-forge \
        "libblas=*=*openblas" "liblapack=*=*openblas" petsc4py mpich "$@"
}

if [[ $folder == *-precice ]]; then
    create fenics-dolfinx=0.10.0 precice=3.3.1 petsc=3.24 python=3.10 gxx pip
    PKG_CONFIG_PATH="$folder/lib/pkgconfig" micromamba run --prefix "$folder" \
        pip install --no-deps --no-cache-dir pyprecice==3.3.1
    "$folder/bin/python" -m pip install fenicsxprecice==1.0.2 nutils==9.2
else
    create fenics-dolfinx=0.11.0 petsc=3.25
fi
