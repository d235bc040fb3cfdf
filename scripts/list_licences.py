#!/usr/bin/env python3
"""Prints the licence and notice files of every crate that the program links for a target."""

import argparse
import json
import re
import sys
from pathlib import Path

from common import REPOSITORY, read_output

NOTICE_FILE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    target = parser.parse_args().target
    options = ["--locked", "--manifest-path", str(REPOSITORY / "Cargo.toml")]
    tree = read_output("cargo", "tree", *options, "--target", target, "--edges", "normal", "--prefix", "none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()[1:]}
    metadata = read_output(
        "cargo", "metadata", *options, "--format-version", "1", "--filter-platform", target
    )
    for package in json.loads(metadata)["packages"]:
        if (package["name"], f"v{package['version']}") not in linked:
            continue
        print(f"==== {package['name']} {package['version']} ({package['license'] or 'see its licence file'})")
        print(", ".join([*package["authors"], package["repository"] or ""]), end="\n\n", flush=True)
        directory = Path(package["manifest_path"]).parent
        for path in sorted(directory.rglob("*")):
            if path.is_file() and NOTICE_FILE.match(path.name):
                sys.stdout.buffer.write(
                    b"---- %s\n%s\n" % (bytes(path.relative_to(directory)), path.read_bytes())
                )


if __name__ == "__main__":
    main()
