#!/usr/bin/env bash
# Runs cargo for another system: scripts/cargo-for.sh TARGET build|check [ARGUMENTS]
#
# Rust's library for the target comes from rustup where it can, and else is built from the source that conda-forge has.
set -euo pipefail

target=$1
arguments=("$2" --locked --target "$target" "${@:3}")

has_library() { [[ -d $(rustc --print sysroot)/lib/rustlib/$target ]]; }
version=$(rustc --version | cut -d ' ' -f 2)
toolchain=${XDG_CACHE_HOME:-$HOME/.cache}/benchctl/rust-$version

if has_library || { [[ ! -d $toolchain/lib/rustlib/src ]] && rustup target add "$target" 2>/dev/null; }; then
  exec cargo "${arguments[@]}"
fi
if [[ ! -d $toolchain/lib/rustlib/src ]]; then
  if ! command -v micromamba >/dev/null; then
    echo "cargo-for: this needs \`rustup target add $target\` to work, or micromamba" >&2
    exit 2
  fi
  micromamba create -y -q -p "$toolchain" -c conda-forge "rust=$version" "rust-src=$version" >&2
fi
# That toolchain would look for conda's own C compiler.
linker="target.$(rustc --print host-tuple).linker='cc'"
RUSTC=$toolchain/bin/rustc RUSTC_BOOTSTRAP=1 exec "$toolchain/bin/cargo" "${arguments[@]}" \
  -Zbuild-std=std,panic_abort --config "$linker"
