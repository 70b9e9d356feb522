#!/usr/bin/env bash
# Builds the plugin against ExecuTorch's own wheel. Needs pip, a C++ compiler and nlohmann's JSON (nlohmann-json3-dev).
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

version=1.6.0
wheel=$PWD/build/$version/executorch
[[ -d $wheel ]] || python3 -m pip install --quiet --no-deps --no-compile --target "build/$version" "executorch==$version"

# Kernels and backends register themselves as they load, and nothing names them, so the linker must keep them.
"${CXX:-c++}" -std=c++17 -O2 plugin.cpp -o build/plugin -DVERSION="\"$version\"" -DC10_USING_CUSTOM_GENERATED_MACROS \
  -isystem "$wheel/include" -isystem "$wheel/include/executorch/runtime/core/portable_type/c10" -L"$wheel/lib" -Wl,-rpath,"$wheel/lib" \
  -Wl,--no-as-needed -lexecutorch -lexecutorch_{threadpool,backend_xnnpack,kernels_optimized,kernels_quantized}
