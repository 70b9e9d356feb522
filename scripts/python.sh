#!/usr/bin/env bash
# Runs Python with the packages in scripts/requirements.txt, which it keeps under target/.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/target/python

if ! cmp -s "$root/scripts/requirements.txt" "$venv/installed.txt"; then
  python3 -m venv "$venv"
  "$venv/bin/python" -m pip install --quiet --requirement "$root/scripts/requirements.txt" >&2
  cp "$root/scripts/requirements.txt" "$venv/installed.txt"
fi
exec "$venv/bin/python" "$@"
