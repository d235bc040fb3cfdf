#!/usr/bin/env python3
"""Checks load_release.py against Bearfly on each embedded model, and runs the example in docs/python.md."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import chess

from common import REPOSITORY, create_parser, read_output
from load_release import evaluate_release

# `stockbear-planes` truncates to whole centipawns.
TOLERANCES = {"nnue": 1e-5, "stockbear": 1e-3, "stockbear-planes": 0.011, "flynet": 1e-4}


def predict_positions(engine: str, release: Path, fens: str) -> list[dict[str, Any]]:
    output = read_output(engine, "predict", "--json", "--model", str(release), given=fens)
    return [json.loads(line) for line in output.splitlines()]


def main() -> None:
    engine = str(Path(create_parser(__doc__).parse_args().engine).resolve())
    fens = read_output(engine, "bench", "--list")
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        for network, tolerance in TOLERANCES.items():
            read_output(engine, "export", f"embedded:{network}", "--out", str(directory / network))
            for row in predict_positions(engine, directory / network, fens):
                output = evaluate_release(directory / network, chess.Board(row["fen"], chess960=True))
                if abs(output - row["output"]) > tolerance:
                    sys.exit(f"{network} gives {output} in Python, but Bearfly gives {row}")
        manual = (REPOSITORY / "docs/python.md").read_text()
        script = re.findall(r"## Editing weights.*?```sh\n(.*?)```", manual, re.DOTALL)[0]
        path = os.pathsep.join([*map(os.path.dirname, (engine, sys.executable)), os.environ["PATH"]])
        subprocess.run(["bash", "-ec", script], cwd=directory, env=os.environ | {"PATH": path}, check=True)
        before, after = (
            predict_positions(engine, directory / name, chess.STARTING_FEN)[0] for name in ("nnue", "edited")
        )
        if abs(after["output"] - before["output"] - 0.1) > 0.011:
            sys.exit(f"the manual's edit changed {before['output']} to {after['output']}, expected 0.1 more")
    print(f"Python agrees with Bearfly on {len(TOLERANCES)} networks")


if __name__ == "__main__":
    main()
