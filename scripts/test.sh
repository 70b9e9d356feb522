#!/usr/bin/env bash
# Sets up what the tests need and runs them. Needs Rust; arguments go to `cargo test`.
#
# As root on Debian 12 (x86-64) it installs everything, but for Temporal's server, llama.cpp and Rust's library for Android:
# those need micromamba on PATH. Elsewhere it sets up what it can, and lists the rest. A test
# that lacks something says SKIPPED, or fails if BENCHCTL_TEST_NO_SKIPS is set.
#
# The tests fetch ONNX Runtime and their models as benchctl does, into the same caches.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

has() { type -P "$1" >/dev/null; }

# Rust links with the C compiler, except with Microsoft's tools.
has_linker() { has cc || [[ $(rustc -vV) == *msvc* ]]; }

# ONNX Runtime comes in a Python wheel.
has_installer() {
  python3 -m pip --version || python -m pip --version || py -3 -m pip --version || uv --version
} >/dev/null 2>&1

fail() {
  echo "test: $*" >&2
  exit 2
}

install_packages() {
  local packages=()
  has c++ || packages+=(build-essential)
  has_installer || packages+=(python3-pip)
  python3 -c 'import ensurepip, venv' 2>/dev/null || packages+=(python3-venv)
  has git || packages+=(git)
  has kill || packages+=(procps)
  has mcs || packages+=(mono-mcs)
  ((${#packages[@]})) && has apt-get || return 0
  if ((EUID == 0)); then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends ca-certificates "${packages[@]}"
  else
    echo "test: some packages are missing; install them with: sudo apt-get install ${packages[*]}" >&2
  fi
}

# set_up TESTS COMMAND...: runs the command, which says why if it fails, and then notes that these tests cannot run.
skipped=()
set_up() { "${@:2}" >/dev/null || skipped+=("$1"); }

needs() {
  has "$1" && return
  echo "test: \`$1\` is not on PATH; install $2" >&2
  return 1
}

list_skipped() {
  ((${#skipped[@]})) || return 0
  echo "test: the set-up is incomplete, for the reasons given above. These cannot run:"
  printf '  - %s\n' "${skipped[@]}"
} >&2

has cargo || fail "cargo is not on PATH; install Rust from https://rustup.rs"
install_packages
has_linker || fail "Rust needs a C compiler to link with; install one"
# With a library at hand, all but the test of fetching one can run.
has_installer || [[ -n ${ORT_DYLIB_PATH:-} ]] || fail "install Python with pip, or uv, to fetch ONNX Runtime"

set_up "tests that check figures against Python" bash scripts/python.sh -c ''
set_up "tests of the Unity probe" needs mcs Mono
set_up "tests of the GPU backends" bash scripts/software-gpu.sh true
set_up "tests on Android devices" bash tests/rig/rig run true
set_up "tests of the Temporal farm" bash scripts/conda-program.sh temporalio-cli temporal
set_up "tests of GGUF" bash plugins/llama-cpp/build.sh
set_up "tests of the agents for Android" env OUT=target/agents bash scripts/build-android.sh
set_up "tests of the wheel" env AGENTS=target/agents DIST=target/wheel bash scripts/build-wheel.sh --features temporal
list_skipped

# Some tests load ONNX Runtime themselves, and it can send telemetry as it loads.
export ORT_DISABLE_TELEMETRY=1

# One build, with everything in it. scripts/lint.sh checks the smaller ones.
exec cargo test --locked --features temporal "$@"
