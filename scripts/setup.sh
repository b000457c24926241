# shellcheck shell=bash
# Set-up that scripts/example and scripts/test share. They source it from the top of the checkout.

fail() {
    echo "error: $*" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null
}

uses_apt() {
    has apt-get && has dpkg-query
}

is_debian_12() {
    uses_apt && [[ -r /etc/debian_version && $(</etc/debian_version) == 12.* ]]
}

# Whether this system has what the Debian package of this name provides.
provides() {
    if uses_apt; then
        [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]
        return
    fi
    case $1 in
    build-essential) has cc ;;
    libclang-dev) has clang || [[ -n ${LIBCLANG_PATH:-} ]] ;;
    libopenmpi-dev) has mpicc ;;
    openmpi-bin) has mpirun ;;
    libhdf5-dev) has h5cc || pkg-config --exists hdf5 2>/dev/null || [[ -n ${HDF5_DIR:-} ]] ;;
    libopenblas-dev) pkg-config --exists openblas 2>/dev/null ;;
    iproute2) has ip ;;
    slurm-wlm) has slurmd ;;
    python3-paraview) has pvpython ;;
    xvfb) has xvfb-run ;;
    time) type -P time >/dev/null ;;
    python3-venv) python3 -c 'import ensurepip, venv' 2>/dev/null ;;
    *) has "$1" ;;
    esac
}

# Makes sure of Rust and of the packages that `build` or `tests` need.
require_packages_for() {
    local wanted=(build-essential pkg-config libclang-dev libopenmpi-dev openmpi-bin libhdf5-dev libopenblas-dev)
    [[ $1 == build ]] || wanted+=(gfortran gmsh python3-venv shellcheck time)

    if ! has cargo; then
        is_debian_12 || fail "cargo is not on PATH; install Rust from https://rustup.rs"
        # Its plain rustc is too old, but it keeps a current one for building browsers.
        wanted+=(cargo-web rustc-web ca-certificates)
    fi
    # scripts/example may have installed that Rust already.
    if [[ $1 != build ]] && ! has rustup && { ! has cargo || provides cargo-web; }; then
        wanted+=(rustfmt-web rust-web-clippy)
    fi
    require_packages "${wanted[@]}"
}

require_packages() {
    local package missing=() as_root=()
    for package; do
        provides "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    uses_apt || fail "install this system's equivalents of these Debian packages, then run again: ${missing[*]}"
    if ((EUID != 0)); then
        has sudo || fail "there is no sudo; have root run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    echo "Installing with apt-get: ${missing[*]}" >&2
    # One unreachable source need not stop the install, which fails by itself if it must.
    "${as_root[@]}" apt-get update -qq >&2 || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}
