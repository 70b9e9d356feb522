#!/usr/bin/env bash
# Builds the agent for Android. It needs Rust, and no NDK:
#
#   scripts/build-android.sh [arm64-v8a] [x86_64]     # both by default
#
# Each goes to android/<abi>/benchctl in benchctl's cache, or in OUT.
set -euo pipefail

case $(uname) in
Darwin) caches=$HOME/Library/Caches ;;
MINGW* | MSYS*) caches=${LOCALAPPDATA:-} ;;
*) caches=${XDG_CACHE_HOME:-$HOME/.cache} ;;
esac
out=${OUT:-${BENCHCTL_CACHE:-$caches/benchctl}}/android
mkdir -p "$out"
out=$(cd "$out" && pwd)
cd "$(dirname "${BASH_SOURCE[0]}")/.."

(($#)) || set -- arm64-v8a x86_64
for abi; do
  case $abi in
  arm64-v8a) target=aarch64-linux-android ;;
  x86_64) target=x86_64-linux-android ;;
  *) echo "build-android: the ABI is arm64-v8a or x86_64, not $abi" >&2 && exit 2 ;;
  esac
  # With this linker, build.rs stands in for the NDK.
  bash scripts/cargo-for.sh "$target" build --profile agent --no-default-features --target-dir target/android \
    --config "target.$target.linker='rust-lld'"
  mkdir -p "$out/$abi"
  cp "target/android/$target/agent/benchctl" "$out/$abi/"
  echo "$out/$abi/benchctl"
done
