#!/usr/bin/env bash
# Type-checks for another system, with no toolchain of that system's. Further arguments go to `cargo check`:
#
#   scripts/check-target.sh aarch64-apple-darwin
#   scripts/check-target.sh x86_64-pc-windows-gnu
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

target=${1:?name a target, such as aarch64-apple-darwin}
# Nothing is linked, so the dependencies' C need not be compiled.
export "CC_${target//-/_}=true" "AR_${target//-/_}=true"
exec scripts/cargo-for.sh "$target" check --target-dir target/cross-check "${@:2}"
