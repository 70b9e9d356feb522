# Builds the Android agents for each tag, and attaches them to its release. Unpack the archive
# beside the benchctl program, or in its cache.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: write

jobs:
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
      - if: github.ref_type == 'tag'
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release view "$GITHUB_REF_NAME" >/dev/null || gh release create "$GITHUB_REF_NAME" --draft --generate-notes
          gh release upload "$GITHUB_REF_NAME" benchctl-android.tar.gz --clobber
