#!/usr/bin/env bash
# Sets up what the tests need and runs them. Needs Rust; arguments go to `cargo test`.
#
# The tests fetch ONNX Runtime and their models as benchctl does, into the same caches. A test that
# cannot get them or Python says SKIPPED, or fails if BENCHCTL_TEST_NO_SKIPS is set.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

has() { command -v "$1" >/dev/null; }

has_installer() {
  python3 -m pip --version || python -m pip --version || py -3 -m pip --version || uv --version
} >/dev/null 2>&1

if ! has cargo; then
  echo "cargo is not on PATH; install Rust from https://rustup.rs" >&2
  exit 2
fi

missing=()
# Rust links with the C compiler, except with Microsoft's tools.
has cc || [[ "$(rustc -vV)" == *msvc* ]] || missing+=(build-essential)
# ONNX Runtime comes in a Python wheel.
has_installer || missing+=(python3-pip)
# Some tests check figures against Python packages, which scripts/python.sh keeps in a virtual environment.
if has apt-get && ((EUID == 0)); then
  python3 -c 'import ensurepip, venv' 2>/dev/null || missing+=(python3-venv)
  # The Unity probe's tests compile its C#.
  has mcs || missing+=(mono-mcs)
fi

if ((${#missing[@]})); then
  if has apt-get && ((EUID == 0)); then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends ca-certificates "${missing[@]}"
  else
    echo "The tests need a C compiler, and Python with pip or uv. On Debian or Ubuntu:" >&2
    echo "  sudo apt-get install ${missing[*]}" >&2
    # With a library at hand, all but the test of fetching one can run.
    [[ "${missing[*]}" == python3-pip && -n "${ORT_DYLIB_PATH:-}" ]] || exit 2
  fi
fi

bash scripts/python.sh -c '' || echo "Python could not be set up, so the tests that need it cannot run." >&2

bash scripts/conda-program.sh temporalio-cli temporal >/dev/null || echo "The tests of the Temporal farm cannot run." >&2

# Some tests load ONNX Runtime themselves, and it can send telemetry as it loads.
export ORT_DISABLE_TELEMETRY=1

# One build, with everything in it. scripts/lint.sh checks the smaller ones.
cargo test --locked --features temporal "$@"
