#!/usr/bin/env bash
# A profile-guided build: it runs `bench` on an instrumented engine, and builds again with what that
# recorded. The result is target/pgo/release/bearfly, and searches the same tree as any other build.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=$(rustc --print target-libdir)/../bin
profdata=$(PATH=$tools:$PATH command -v llvm-profdata) || profdata=false
llvm=$(rustc -vV | sed -n 's/^LLVM version: \([0-9]*\).*/\1/p')
if ! "$profdata" merge --version | grep -q "version $llvm\."; then
  echo "This needs llvm-profdata from LLVM $llvm: run \`rustup component add llvm-tools\`." >&2
  exit 1
fi

export CARGO_TARGET_DIR=$PWD/target/pgo
engine=$CARGO_TARGET_DIR/release/bearfly
profiles=$(mktemp -d)
trap 'rm -r "$profiles"' EXIT
# Unlike RUSTFLAGS, this variable keeps a path with spaces whole.
build() { CARGO_ENCODED_RUSTFLAGS=$1 cargo build --release --locked; }

build "-Cprofile-generate=$profiles"
export LLVM_PROFILE_FILE=$profiles/played/%m.profraw
"$engine" bench --depth 13
"$engine" bench --model stockbear --depth 9
"$engine" bench --model flynet --depth 10
"$profdata" merge -o "$profiles/all.profdata" "$profiles/played"
build "-Cprofile-use=$profiles/all.profdata"
"$engine" bench
echo "$engine"
