#!/usr/bin/env bash
# Builds a release archive for each target into dist/, with their checksums in dist/SHA256SUMS.
# usage: release.sh [TARGET...]    The usual ones are x86-64 Linux and Windows.
set -euo pipefail
cd "$(dirname "$0")/.."

(($#)) || set -- x86_64-unknown-linux-gnu x86_64-pc-windows-gnu
version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
staging=$(mktemp -d)
trap 'rm -r "$staging"' EXIT
mkdir -p dist

for target; do
  if [ ! -d "$("${RUSTC:-rustc}" --print target-libdir --target "$target")" ]; then
    echo "$target is not installed: run \`rustup target add $target\`." >&2
    echo "From Debian or Ubuntu, Windows also needs \`sudo apt install gcc-mingw-w64-x86-64 zip\`." >&2
    exit 1
  fi
  cargo build --release --locked --target "$target"
  name=bearfly-$version-$target
  built=${CARGO_TARGET_DIR:-target}/$target/release/bearfly
  mkdir -p "$staging/$name/scripts"
  cp -r README.md CHANGELOG.md LICENSE docs "$staging/$name"
  python3 scripts/list_licences.py "$target" >"$staging/$name/THIRD-PARTY-NOTICES.txt"
  cp -r scripts/lichess-bot "$staging/$name/scripts"
  if [[ $target == *windows* ]]; then
    cp "$built.exe" "$staging/$name"
    (cd "$staging" && zip -qr "$name.zip" "$name")
    mv "$staging/$name.zip" dist
  else
    cp "$built" "$staging/$name"
    tar -czf "dist/$name.tar.gz" -C "$staging" "$name"
  fi
done

cd dist
shasum -a 256 "bearfly-$version"-* | tee SHA256SUMS
