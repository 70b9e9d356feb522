# Builds the programs and the Android agents for each tag, and attaches them to a draft release.
# Unpack the Android archive beside the benchctl program, or in its cache.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  desktop:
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
          dnf install -y gcc git make tar gzip
          curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y --profile minimal
          echo "$HOME/.cargo/bin" >>"$GITHUB_PATH"
      - uses: actions/checkout@v4
      - run: rustup update stable --no-self-update
      - run: cargo build --locked --release --features temporal
      - run: target/release/benchctl --version
      - run: |
          cp LICENSE-* target/release/
          tar -C target/release -czf "benchctl-${{ matrix.name }}.tar.gz" "benchctl${{ matrix.suffix }}" LICENSE-MIT LICENSE-APACHE
      - uses: actions/upload-artifact@v4
        with:
          name: benchctl-${{ matrix.name }}
          path: benchctl-*.tar.gz

  android:
    # This image has the NDK, Maven and rustup.
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - run: OUT="$PWD/dist" scripts/build-android.sh
      - run: tar -C dist -czf benchctl-android.tar.gz android
      - uses: actions/upload-artifact@v4
        with:
          name: benchctl-android
          path: benchctl-android.tar.gz

  publish:
    if: github.ref_type == 'tag'
    needs: [desktop, android]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: |
          sha256sum benchctl-*.tar.gz >SHA256SUMS
          gh release view "$GITHUB_REF_NAME" >/dev/null || gh release create "$GITHUB_REF_NAME" --draft --generate-notes
          gh release upload "$GITHUB_REF_NAME" benchctl-*.tar.gz SHA256SUMS --clobber
