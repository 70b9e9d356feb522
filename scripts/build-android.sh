#!/usr/bin/env bash
# Builds the agent for Android, and takes ONNX Runtime from Microsoft's Android package:
#
#   scripts/build-android.sh [arm64-v8a] [x86_64]     # both by default
#
# It needs the NDK (ANDROID_NDK_HOME, or one under ANDROID_HOME), and either Maven or the package
# itself in ORT_AAR. Both pieces go to android/<abi>/ in benchctl's cache, or in OUT.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

runtime_version=1.32.0
# The oldest Android that the package runs on.
api=24

fail() {
  echo "build-android: $*" >&2
  exit 2
}

case $(uname) in
Darwin) caches=$HOME/Library/Caches ;;
MINGW* | MSYS*) caches=${LOCALAPPDATA:-} suffix=.cmd ;;
*) caches=${XDG_CACHE_HOME:-$HOME/.cache} ;;
esac
out=${OUT:-${BENCHCTL_CACHE:-$caches/benchctl}}/android

ndk=${ANDROID_NDK_HOME:-${ANDROID_NDK_ROOT:-$({ compgen -G "${ANDROID_HOME:-none}/ndk/*" || true; } | sort -V | tail -n 1)}}
tools=$(compgen -G "$ndk/toolchains/llvm/prebuilt/*/bin" | head -n 1) ||
  fail "there is no Android NDK; install one with 'sdkmanager ndk-bundle' or Android Studio, and set ANDROID_NDK_HOME"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
aar=${ORT_AAR:-$scratch/onnxruntime-android-$runtime_version.aar}
if [[ -z ${ORT_AAR:-} ]]; then
  artifact=com.microsoft.onnxruntime:onnxruntime-android:$runtime_version:aar
  command -v mvn >/dev/null || fail "install Maven, or download $artifact and name it in ORT_AAR"
  (cd "$scratch" && mvn --quiet --strict-checksums dependency:copy "-Dartifact=$artifact" -DoutputDirectory=.)
fi

(($#)) || set -- arm64-v8a x86_64
for abi; do
  case $abi in
  arm64-v8a) target=aarch64-linux-android ;;
  x86_64) target=x86_64-linux-android ;;
  *) fail "the ABI is arm64-v8a or x86_64, not $abi" ;;
  esac
  unzip -q -j -o "$aar" "jni/$abi/libonnxruntime.so" -d "$scratch/$abi" || fail "$aar has no library for $abi"
  if command -v rustup >/dev/null; then rustup target add "$target"; fi
  # Phones with 16 KB pages do not start a program that is aligned for 4 KB.
  cargo build --release --locked --no-default-features --target "$target" --target-dir target \
    --config "target.$target.linker='$tools/$target$api-clang${suffix:-}'" \
    --config "target.$target.rustflags=['-Clink-arg=-Wl,-z,max-page-size=16384']"
  mkdir -p "$out/$abi"
  cp "target/$target/release/benchctl" "$scratch/$abi/libonnxruntime.so" "$out/$abi/"
  echo "$out/$abi"
done
