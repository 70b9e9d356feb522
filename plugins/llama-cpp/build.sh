#!/usr/bin/env bash
# Builds the plugin against your own llama.cpp, since its structures change between versions:
#
#   plugins/llama-cpp/build.sh [PREFIX]
#
# PREFIX holds include/llama.h and lib/, as after `cmake --install`. Without it, micromamba fetches conda-forge's build,
# which uses none of a modern processor's instructions. Needs a C++ compiler, and nlohmann's JSON (nlohmann-json3-dev).
set -euo pipefail

prefix=${XDG_CACHE_HOME:-$HOME/.cache}/benchctl/llama.cpp
if (($#)); then
  prefix=$(cd "$1" && pwd)
elif [[ ! -f $prefix/include/llama.h ]]; then
  micromamba create -y -q -p "$prefix" -c conda-forge 'llama.cpp=9222=cpu*' nlohmann_json >&2
fi

cd "$(dirname "${BASH_SOURCE[0]}")"
mkdir -p build
"${CXX:-c++}" -std=c++17 -O1 plugin.cpp -o build/plugin -isystem "$prefix/include" -L"$prefix/lib" \
  -Wl,-rpath,"$prefix/lib" -lllama -lggml -lggml-base
