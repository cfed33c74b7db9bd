name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  binary:
    strategy:
      matrix:
        include:
          # The oldest Ubuntu on offer, since a binary needs the glibc that it was built against.
          - { os: ubuntu-22.04, name: linux-x86_64 }
          - { os: ubuntu-22.04-arm, name: linux-arm64 }
          - { os: macos-15, name: macos-arm64 }
          - { os: macos-15-intel, name: macos-x86_64 }
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && rustup default stable
      - run: cargo build --locked --release --features aws
      - name: Try it, and pack it
        run: |
          target/release/sundry name --store "$RUNNER_TEMP/store"
          mkdir dist sundry
          cp -r target/release/sundry LICENSE README.md docs sundry
          sundry/sundry man sundry/man1
          tar -czf dist/sundry-${{ matrix.name }}.tar.gz sundry
      - uses: actions/upload-artifact@v4
        with: { name: "${{ matrix.name }}", path: dist }

  lambda:
    strategy:
      matrix:
        include:
          - { name: arm64, target: aarch64-unknown-linux-gnu }
          - { name: x86_64, target: x86_64-unknown-linux-gnu }
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && rustup default stable && rustup target add ${{ matrix.target }}
      - run: python3 -m venv tools && tools/bin/pip install cargo-lambda
      - name: Build the zip
        run: |
          PATH=$PWD/tools/bin:$PATH
          cargo lambda build --locked --release --package sundry-cli --features aws --target ${{ matrix.target }}
          mkdir dist
          cp target/lambda/sundry/bootstrap sundry
          zip -j dist/sundry-lambda-${{ matrix.name }}.zip deploy/aws/bootstrap sundry
      - uses: actions/upload-artifact@v4
        with: { name: "lambda-${{ matrix.name }}", path: dist }

  release:
    needs: [binary, lambda]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: { path: dist, merge-multiple: true }
      - run: cd dist && sha256sum -- * > ../SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" dist/* SHA256SUMS --draft --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
