#!/usr/bin/env bash
# Runs a command with Mesa's software Vulkan driver, lavapipe, as the only GPU:
#
#   scripts/software-gpu.sh benchctl run plan.toml
#
# It is for trying GPU backends on a Linux machine that has no GPU; its times say nothing about a
# real one. A driver that is new enough is used if installed. Else it comes from conda-forge, with
# micromamba, and is kept in the user's cache. Without micromamba, root on Debian gets Debian's
# package, unless that would replace an installed driver.
set -euo pipefail

# ONNX Runtime's WebGPU provider does not work on Debian 12's Mesa 22.
oldest_mesa=25
cache=${BENCHCTL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/benchctl}/lavapipe

fail() {
  echo "software-gpu: $*" >&2
  exit 2
}

apt_install() {
  command -v apt-get >/dev/null && ((EUID == 0)) || return 1
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends --no-remove "$@"
} >&2

# Debian 12 has a new Mesa in its backports only, which a fresh machine does not list. This adds them from apt's own
# mirror for one installation, and leaves the machine's sources and package lists as they are.
apt_install_backport() (
  ((EUID == 0)) || exit 1
  # shellcheck disable=SC2016 # apt fills in $(REPO_URI).
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Release: bookworm-updates' | head -n 1)
  [[ -n $mirror ]] || exit 1
  folder=$(mktemp -d)
  trap 'rm -rf "$folder"' EXIT
  chmod 755 "$folder"
  mkdir -p "$folder/lists/partial"
  from="[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror"
  printf '%s\n' "deb $from "bookworm{,-backports}" main" >"$folder/sources.list"
  cat >"$folder/apt.conf" <<END
Dir::Etc::sourcelist "$folder/sources.list";
Dir::Etc::sourceparts "/dev/null";
Dir::State::lists "$folder/lists";
END
  APT_CONFIG=$folder/apt.conf apt_install -t bookworm-backports "$@"
)

manifest_in() { compgen -G "$1/share/vulkan/icd.d/lvp_icd*.json" | head -n 1 | grep .; }

system_manifest() {
  local version
  version=$(dpkg-query -W -f '${Version}' mesa-vulkan-drivers 2>/dev/null) || return 1
  [[ $version =~ ^[0-9]+ ]] && ((BASH_REMATCH[0] >= oldest_mesa)) && manifest_in /usr
}

fetch() {
  if command -v micromamba >/dev/null; then
    micromamba create -y -q -p "$cache" -c conda-forge "mesa-lavapipe>=$oldest_mesa" >&2 && manifest_in "$cache"
  elif manifest_in /usr >/dev/null; then
    # The machine's desktop may depend on the older driver.
    return 1
  elif grep -qsx VERSION_CODENAME=bookworm /etc/os-release; then
    apt_install_backport mesa-vulkan-drivers && system_manifest
  else
    apt_install mesa-vulkan-drivers && system_manifest
  fi
}

(($#)) || fail "usage: $0 COMMAND..."
[[ $(uname) == Linux ]] || fail "this works on Linux only"
[[ $(PATH=$PATH:/sbin ldconfig -p) == *libvulkan.so.1* ]] || apt_install libvulkan1 ||
  fail "install the Vulkan loader; on Debian or Ubuntu: sudo apt-get install libvulkan1"
manifest=$(manifest_in "$cache" || system_manifest || fetch) ||
  fail "install Mesa $oldest_mesa or later (mesa-vulkan-drivers), or micromamba, which can fetch it"

export VK_ICD_FILENAMES=$manifest VK_DRIVER_FILES=$manifest
# Or a cold pass would find its shaders compiled by an earlier run.
export MESA_SHADER_CACHE_DISABLE=true
exec "$@"
