# Builds a wheel and an archive for each system and tag, and attaches them to a draft release. Both hold the agents for
# Android, and the archive also holds the phones' runtime.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  android:
    # This image has Maven and rustup.
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - run: OUT=agents scripts/build-android.sh
      # benchctl asks Maven for the runtime, and checks its hash.
      - run: BENCHCTL_CACHE="$PWD/agents" cargo run --locked -- setup android --abi arm64-v8a --abi x86_64
      - uses: actions/upload-artifact@v4
        with:
          name: android
          path: agents/android

  desktop:
    needs: android
    strategy:
      fail-fast: false
      matrix:
        include:
          # glibc 2.28, as for ONNX Runtime's wheels, so that the program starts wherever the runtime does.
          - { os: ubuntu-latest, name: linux-x86_64, container: "almalinux:8" }
          - { os: ubuntu-24.04-arm, name: linux-aarch64, container: "almalinux:8" }
          - { os: macos-latest, name: macos-aarch64 }
          - { os: windows-latest, name: windows-x86_64, suffix: .exe }
    runs-on: ${{ matrix.os }}
    container: ${{ matrix.container }}
    defaults:
      run:
        shell: bash
    steps:
      - if: matrix.container
        run: |
          dnf install -y gcc git make tar gzip findutils python3.12-pip
          ln -sf /usr/bin/python3.12 /usr/local/bin/python3
          curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --profile minimal
          echo "$HOME/.cargo/bin" >>"$GITHUB_PATH"
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: android
          path: target/archive/android
      - run: rustup update stable --no-self-update
      - run: |
          cp -R target/archive target/agents
          rm target/agents/android/*/*.so
          AGENTS=target/agents scripts/build-wheel.sh --release --features temporal
      - run: |
          cp LICENSE-* "target/release/benchctl${{ matrix.suffix }}" target/archive/
          target/archive/benchctl setup android --abi arm64-v8a
          tar -C target/archive -czf "dist/benchctl-${{ matrix.name }}.tar.gz" .
      - uses: actions/upload-artifact@v4
        with:
          name: benchctl-${{ matrix.name }}
          path: dist/benchctl-*

  publish:
    if: github.ref_type == 'tag'
    needs: desktop
    runs-on: ubuntu-latest
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: benchctl-*
          merge-multiple: true
      - run: |
          sha256sum benchctl-* >SHA256SUMS
          gh release view "$GITHUB_REF_NAME" >/dev/null || gh release create "$GITHUB_REF_NAME" --draft --generate-notes
          gh release upload "$GITHUB_REF_NAME" benchctl-* SHA256SUMS --clobber
