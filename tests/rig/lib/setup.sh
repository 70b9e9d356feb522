#!/bin/bash
# Fills the cache if need be, and prints the folder that holds the finished tools.
# shellcheck disable=SC2016 # $ORIGIN is for the dynamic loader, and $(REPO_URI) for apt.
set -euo pipefail
export LC_ALL=C PATH=/usr/sbin:/usr/bin:/sbin:/bin
umask 022
here=$(dirname "$(dirname "$(readlink -f "$0")")")
cache=$(realpath -m "${ANDROID_RIG_CACHE:-$HOME/.cache/android-rig}")

backports=(adb adbd android-lib{base,boringssl,cutils,log,ziparchive})
stable=(mksh toybox patchelf libbrotli1 libbsd0 libmd0 libprotobuf32 libusb-1.0-0 libzstd-dev zlib1g-dev qemu-user-static)
arm=/usr/aarch64-linux-gnu/lib
source_package=android-platform-tools
source_version=34.0.5 # src/Makefile edits this version's files as it compiles them

die() { echo "rig: $*" >&2; exit 125; }

# The folder is named after the recipe, so a changed rig never rebuilds under a running one.
key=$(cd "$here" && find lib/setup.sh src -type f | sort | xargs sha256sum | sha256sum)
tools=$cache/${key:0:12}
if [[ -d $tools ]]; then echo "$tools"; exit; fi

if ! grep -qsx VERSION_CODENAME=bookworm /etc/os-release || [[ $(uname -m) != x86_64 ]]; then
  die "needs Debian 12 on x86-64"
fi
mkdir -p "$cache"
exec 9>"$cache/lock"
flock 9
if [[ -d $tools ]]; then echo "$tools"; exit; fi

# The mirror that apt already uses. Third-party repositories also call themselves "bookworm",
# so the suites that only Debian has come first.
mirror() {
  local targets suite uri release
  targets=$(apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' 'Component: main')
  for suite in bookworm-backports bookworm-updates bookworm oldstable stable; do
    while read -r uri release; do
      if [[ $release == "$suite" ]]; then echo "$uri"; return; fi
    done <<<"$targets"
  done
  die "apt's sources name no Debian 12 mirror"
}

install_compiler() {
  local missing=()
  command -v g++ || missing+=(g++)
  if ! command -v aarch64-linux-gnu-gcc || ! ls "$arm"/libc.a "$arm"/libstdc++.so.6; then
    missing+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross libstdc++6-arm64-cross)
  fi
  command -v make || missing+=(make)
  command -v xz || missing+=(xz-utils)
  ((${#missing[@]})) || return 0
  echo "rig: installing ${missing[*]} with apt" >&3
  apt-get update
  DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
}

# Uses package lists of its own: the machine's sources, lists and packages stay as they are.
download() {
  local from deb apt=(apt-get -c "$PWD/apt.conf")
  from="[arch=amd64 signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(mirror)"
  printf '%s\n' "deb $from bookworm main" {deb,deb-src}" $from bookworm-backports main" >sources.list
  mkdir -p lists/partial archives/partial
  cat >apt.conf <<END
#clear APT::Update;
#clear Acquire::IndexTargets::deb::DEP-11;
Acquire::Languages "none";
Acquire::Retries "3";
Dir::Etc::sourcelist "$PWD/sources.list";
Dir::Etc::sourceparts "/dev/null";
Dir::Etc::preferences "/dev/null";
Dir::Etc::preferencesparts "/dev/null";
Dir::State::lists "$PWD/lists";
Dir::State::status "/dev/null";
Dir::Cache "$PWD";
END
  "${apt[@]}" update --error-on=any
  "${apt[@]}" download "${backports[@]/%//bookworm-backports}" "${stable[@]}"
  "${apt[@]}" source --download-only --tar-only "$source_package/bookworm-backports"
  for deb in *.deb; do dpkg -x "$deb" debs; done
  mkdir aosp
  tar -xf "${source_package}_$source_version.orig.tar.xz" -C aosp --strip-components=1 --no-same-owner \
    --wildcards '*/system/logging' '*/system/libbase' '*/system/core/lib*' '*/external/fmtlib'
}

# out/system becomes the devices' /system. Everything finds its libraries by rpath.
build() {
  local patchelf=debs/usr/bin/patchelf sdk=debs/usr/lib/android-sdk/platform-tools file
  mkdir -p out/{run,host,system/{bin,lib64}}
  find debs -path '*/x86_64-linux-gnu/*' -name '*.so.*' -exec cp -a -t out/system/lib64 {} +
  for file in out/system/lib64/*; do [[ -L $file ]] || $patchelf --set-rpath '$ORIGIN' "$file"; done
  cp -r "$here"/src/. .
  env -i PATH="$PATH" make -j"$(nproc)"
  cp debs/bin/toybox out/system/bin/toybox
  cp debs/bin/mksh out/system/bin/sh
  # out/aarch64 is the root in which qemu looks for an Arm program's loader and libraries.
  mkdir -p out/aarch64/system/bin
  cp debs/usr/bin/qemu-aarch64-static out/aarch64/qemu
  cp -L "$arm"/{ld-linux-aarch64,lib{c,m,dl,rt,pthread,stdc++,gcc_s}}.so.? out/aarch64/lib
  cp -L "$arm"/ld-linux-aarch64.so.1 out/aarch64/system/bin/linker64
  # ONNX Runtime crashes on another architecture's /proc/cpuinfo. This is a Cortex-A53's.
  mkdir out/aarch64/proc
  # shellcheck disable=SC2046 # One word for each core.
  printf 'processor\t: %s\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd03\nCPU revision\t: 4\n\n' \
    $(seq 0 $(($(nproc --all) - 1))) >out/aarch64/proc/cpuinfo
  $patchelf --set-rpath '$ORIGIN/../system/lib64' $sdk/adb --output out/host/adb
  # Debian's adbd announces the abb_exec service but lacks it, which breaks `adb install`.
  # With the name spoilt, adb falls back to `cmd package`.
  sed -i 's/abb_exec/off_exec/g' $sdk/adbd
  # A needed library, unlike LD_PRELOAD, fails closed: this adbd cannot start without its guards.
  $patchelf --add-needed libconfine.so $sdk/adbd
  $patchelf --set-rpath '$ORIGIN/../lib64' $sdk/adbd --output out/system/bin/adbd
  chmod 755 out/host/adb out/system/bin/*
}

finish() {
  local status=$?
  rm -rf "$cache/build" # includes the unguarded adbd
  ((status == 0)) && return
  tail -n 20 "$cache/setup.log" >&3
  echo "rig: setup failed; the whole log is $cache/setup.log" >&3
  exit 125
}

echo "rig: setting up in $cache" >&2
exec 4>&1 3>&2 >"$cache/setup.log" 2>&1
trap finish EXIT
rm -rf "$cache/build"
mkdir "$cache/build"
cd "$cache/build"
install_compiler
download
build
mv out "$tools"
echo "$tools" >&4
