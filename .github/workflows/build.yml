name: Test and build

on: [push, pull_request]

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install 1.100 --component clippy,rustfmt && rustup default 1.100
      - run: .ci/run

  platforms:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - run: rustup toolchain install 1.100 && rustup default 1.100
      - run: cargo test --locked
      - run: cargo build --release --locked
      # An artifact does not keep file modes, so the program goes in an archive.
      - shell: bash
        run: |
          mkdir bearfly
          cp target/release/bearfly${{ runner.os == 'Windows' && '.exe' || '' }} LICENSE bearfly
          python scripts/list_licences.py "$(rustc --print host-tuple)" >bearfly/THIRD-PARTY-NOTICES.txt
          tar -czf bearfly.tar.gz bearfly
        env:
          PYTHONUTF8: 1
      - uses: actions/upload-artifact@v7
        with:
          name: bearfly-${{ matrix.os }}
          path: bearfly.tar.gz
