#!/usr/bin/env bash
# Type-checks the agent for aarch64-linux-android, which needs no NDK. Rust's library for that target
# comes from rustup where it can, and else is built from the source that conda-forge has.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

target=aarch64-linux-android
check=(check --locked --no-default-features --target "$target" --target-dir target/android-check)

if [[ -d $(rustc --print sysroot)/lib/rustlib/$target ]] || timeout 120 rustup target add "$target" 2>/dev/null; then
  exec cargo "${check[@]}"
fi

version=$(rustc --version | cut -d ' ' -f 2)
toolchain=${XDG_CACHE_HOME:-$HOME/.cache}/benchctl/rust-$version
if [[ ! -d $toolchain/lib/rustlib/src ]]; then
  if ! command -v micromamba >/dev/null; then
    echo "check-android: this needs rustup with the target $target, or micromamba" >&2
    exit 2
  fi
  micromamba create -y -q -p "$toolchain" -c conda-forge "rust=$version" "rust-src=$version"
fi
# That toolchain would look for conda's own C compiler.
linker="target.$(rustc --print host-tuple).linker='cc'"
RUSTC=$toolchain/bin/rustc RUSTC_BOOTSTRAP=1 "$toolchain/bin/cargo" "${check[@]}" -Zbuild-std --config "$linker"
