# shellcheck shell=bash
# For scripts that need programs and servers. Sourcing it moves to the project's root, and makes
# $SCRATCH, a temporary folder. At exit that goes, with every server that `start` started.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

TOOLS=${SUNDRY_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/sundry-tools}
SCRATCH=$(mktemp -d)
STARTED=()
mkdir -p "$TOOLS/bin"
export SCRATCH PATH=$TOOLS/bin:$PATH

# Nothing here may reach the user's own store or AWS account.
unset "${!SUNDRY_@}" "${!AWS_@}"
export SUNDRY_TOOLS=$TOOLS
export AWS_ACCESS_KEY_ID=testing AWS_SECRET_ACCESS_KEY=testing AWS_REGION=us-east-1
export AWS_EC2_METADATA_DISABLED=true AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null

has() { command -v "$1" >/dev/null; }

# apt_install PACKAGE…
apt_install() {
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    has apt-get || { echo "There is no apt-get; install these, and run this again: $*" >&2 && exit 2; }
    [[ $EUID == 0 ]] || as_root=(sudo "${as_root[@]}")
    echo "Installing $*" >&2
    [[ -e $SCRATCH/apt-updated ]] || "${as_root[@]}" apt-get update -qq
    touch "$SCRATCH/apt-updated"
    "${as_root[@]}" apt-get -o DPkg::Lock::Timeout=300 install -qq --no-install-recommends "$@" >/dev/null
}

# need_apt COMMAND PACKAGE…
need_apt() { has "$1" || apt_install "${@:2}"; }

# python_with NAME PACKAGE…: makes $TOOLS/NAME, a Python environment with these packages.
python_with() {
    local folder=$TOOLS/$1
    [[ $(cat "$folder/packages" 2>/dev/null) == "${*:2}" ]] && return
    python3 -c 'import ensurepip' 2>/dev/null || apt_install python3 python3-venv
    echo "Installing ${*:2}" >&2
    python3 -m venv "$folder"
    "$folder/bin/pip" install --quiet --disable-pip-version-check "${@:2}" >&2
    echo "${*:2}" >"$folder/packages"
}

# need_pip COMMAND PACKAGE…: in an environment of its own, $TOOLS/COMMAND.
need_pip() {
    has "$1" && return
    python_with "$@"
    ln -sf "$TOOLS/$1/bin/$1" "$TOOLS/bin/"
}

# need_conda COMMAND PACKAGE: from conda-forge.
need_conda() {
    has "$1" && return
    echo "Installing $2" >&2
    if has micromamba; then
        micromamba create --quiet --yes --prefix "$TOOLS/$2" --override-channels -c conda-forge "$2" >&2
    else
        python_with rattler py-rattler
        "$TOOLS/rattler/bin/python" scripts/conda_install.py "$2" "$TOOLS/$2"
    fi
    ln -sf "$TOOLS/$2/bin/$1" "$TOOLS/bin/"
}

is_listening() { (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# Below the range that the kernel hands to clients, so that it stays free until it is used.
free_port() {
    local port
    while port=$((12000 + SRANDOM % 20000)) && is_listening "$port"; do :; done
    echo "$port"
}

# start NAME COMMAND…: in the background, with its output in $SCRATCH/NAME.log.
start() {
    "${@:2}" </dev/null >"$SCRATCH/$1.log" 2>&1 &
    STARTED+=($!)
}

wait_for_port() {
    for _ in {1..1200}; do
        is_listening "$1" && return
        sleep 0.1
    done
    echo "Nothing listens on port $1." >&2
    tail -n 20 "$SCRATCH"/*.log >&2
    exit 2
}

clean_up() {
    local pid
    for pid in "${STARTED[@]}"; do
        kill "$pid" 2>/dev/null || true
    done
    for pid in "${STARTED[@]}"; do
        for _ in {1..50}; do
            kill -0 "$pid" 2>/dev/null || continue 2
            sleep 0.1
        done
        kill -KILL "$pid" 2>/dev/null || true
    done
    rm -rf "$SCRATCH"
}
trap clean_up EXIT

need_apt python3 python3
need_apt curl curl ca-certificates
need_apt cc build-essential
