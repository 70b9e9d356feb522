#!/usr/bin/env bash
# Writes dist/benchctl-*.whl: the program for this machine, and the agents for Android. Needs Rust and Python.
# Arguments go to `maturin build`, in place of --release.
#
# AGENTS names a folder that build-android.sh has already filled, and DIST another folder for the wheel.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

python=$(command -v python3 || command -v python)
tools=target/maturin
if [[ ! -d $tools/maturin ]]; then "$python" -m pip install --quiet --target "$tools" maturin==1.17.1; fi

# maturin puts what this folder holds into the wheel, and pip puts its `data` beside the environment's `bin`.
data=benchctl.data
trap 'rm -rf "$data"' EXIT
if [[ -n ${AGENTS:-} ]]; then
  mkdir -p $data/data/share/benchctl
  cp -R "$AGENTS/android" $data/data/share/benchctl/
else
  OUT=$data/data/share/benchctl bash scripts/build-android.sh
fi

(($#)) || set -- --release
"$tools/bin/maturin" build --locked --out "${DIST:-dist}" "$@"
