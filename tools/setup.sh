# What tools/demo, tools/test and .ci/run share. Source it; it moves to the project's root.
# $TGJIT_BUILD names the build folder (default: build).
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
TGJIT_BUILD=$(realpath -m "${TGJIT_BUILD:-build}")
export TGJIT_BUILD CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
export TGJIT_CACHE_DIR=${TGJIT_CACHE_DIR:-$TGJIT_BUILD/kernels}
venv=$TGJIT_BUILD/venv
build_packages=(gcc g++ libc6-dev make cmake pkg-config llvm-19-dev libjansson-dev libedit-dev libxxhash-dev)
opencl_packages=(pocl-opencl-icd ocl-icd-libopencl1 oclgrind)

announce() { printf '\n== %s (at %d s)\n' "$*" "$SECONDS"; }

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || { printf '%s\n' "$output" >&2; return 1; }
}

need_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here; going on as if these were installed: $*"
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  announce "Installing system packages: ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null || { echo "That needs root or sudo; install them and try again." >&2; exit 1; }
    as_root=(sudo)
  fi
  quietly "${as_root[@]}" apt-get update
  quietly "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
}

# Takes pip's arguments, and installs into a virtual environment under the build folder.
need_python_packages() {
  [[ -x $venv/bin/pip ]] || python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --disable-pip-version-check "$@" | sed -n "s|^Successfully installed|Installed in $venv:|p"
}
