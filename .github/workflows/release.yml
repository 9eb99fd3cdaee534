# Builds a wheel and a binary for each system. A tag such as v0.1.0 also gathers them in a draft release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
      BINARY: divlab${{ matrix.suffix }}
      # The TLS library would otherwise need an assembler on Windows.
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      # It has a target folder of its own, since on Linux the wheel is built in a container, as another user.
      - name: Build the binary
        if: runner.os != 'Linux'
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 build --release --locked --target-dir build

      # A binary needs the glibc that it was built with, or a later one.
      - name: Build the binary for glibc 2.28
        if: runner.os == 'Linux'
        run: |
          rustup toolchain install 1.95 --profile minimal
          docker run --rm --user "$(id -u):$(id -g)" --workdir /source --env CARGO_HOME=/tmp/cargo \
            --volume "$PWD:/source" --volume "$(rustc +1.95 --print sysroot):/rust:ro" \
            "quay.io/pypa/manylinux_2_28_$(uname -m)" \
            bash -c 'PATH="/rust/bin:$PATH" cargo build --release --locked --target-dir build'

      - name: Pack the binary
        run: |
          mkdir dist
          tar -czf "dist/divlab-$TARGET.tar.gz" LICENSE README.md -C build/release "$BINARY"

      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: "1.95"
          target: ${{ matrix.target }}
          manylinux: 2_28
          args: --profile release --out dist

      - name: Try both
        run: |
          "build/release/$BINARY" init starter
          python -m pip install dist/*.whl
          python -m divlab experiment starter/experiment.toml --dry-run
          python -c "import divlab; assert 1.5 < divlab.score(['A cat sleeps.', 'Taxes are due.'])['vendi'] <= 2"

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --generate-notes --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
