#!/usr/bin/env bash
# Checks format, lints and types. Needs rustfmt, clippy, shellcheck, Python, and actionlint or micromamba.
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
cargo check --locked
cargo clippy --locked --all-targets -- -D warnings
cargo clippy --locked --all-targets --features temporal -- -D warnings
# The agent alone, as it is built for a device.
cargo clippy --locked --no-default-features -- -D warnings

find_files '*.sh' .ci/run tests/rig/rig tests/rig/standins
shellcheck "${found[@]}"

"$(scripts/conda-program.sh actionlint actionlint)" .github/workflows/*.yml scripts/nightly/github.yml

find_files '*.py'
scripts/python.sh -m ruff format --config scripts/ruff.toml --check "${found[@]}"
scripts/python.sh -m ruff check --config scripts/ruff.toml "${found[@]}"
scripts/python.sh -m mypy --config-file scripts/mypy.ini "${found[@]}"
