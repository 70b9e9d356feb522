#!/usr/bin/env bash
# Checks format, lints and types. Needs rustfmt, clippy, shellcheck and Python; it keeps its own
# ruff and mypy under target/.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Fills `found` with the files that match, committed or not.
find_files() {
  local file
  found=()
  while IFS= read -r -d '' file; do
    if [[ -f "$file" ]]; then found+=("$file"); fi
  done < <(git ls-files -z --cached --others --exclude-standard -- "$@")
}

cargo fmt --check
cargo clippy --locked --all-targets -- -D warnings
# The agent alone, as it is built for a device.
cargo clippy --locked --no-default-features -- -D warnings

find_files '*.sh'
shellcheck .ci/run "${found[@]}"

find_files '*.py'
if ((${#found[@]})); then
  tools=target/lint-tools
  if ! cmp -s scripts/lint-requirements.txt "$tools/installed.txt"; then
    python3 -m venv --clear "$tools"
    "$tools/bin/python" -m pip install --quiet --requirement scripts/lint-requirements.txt
    cp scripts/lint-requirements.txt "$tools/installed.txt"
  fi
  "$tools/bin/ruff" format --check --line-length 120 "${found[@]}"
  "$tools/bin/ruff" check "${found[@]}"
  "$tools/bin/mypy" --strict "${found[@]}"
fi
