#!/usr/bin/env bash
# Runs Python with the packages in scripts/requirements.txt, which it keeps under target/.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/target/python
wanted=$root/scripts/requirements.txt

if ! cmp -s "$wanted" "$venv/installed.txt"; then
  mkdir -p "$venv"
  (
    # One caller installs while the others wait. The lock is descriptor 9's, and macOS has no flock(1).
    python3 -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'
    if ! cmp -s "$wanted" "$venv/installed.txt"; then
      python3 -m venv "$venv"
      "$venv/bin/python" -m pip install --quiet --requirement "$wanted"
      cp "$wanted" "$venv/installed.txt"
    fi
  ) 9>"$venv/install.lock" >&2
fi
# ONNX Runtime can send telemetry as it loads.
export ORT_DISABLE_TELEMETRY=1
exec "$venv/bin/python" "$@"
