#!/usr/bin/env python3
"""Tunes search constants by games: SPSA over match.sh, with a build made by `--features tune`.

Each round perturbs every constant up for one side and down for the other, and moves them towards the
winner's. The values are saved after each round, and the same command resumes from them.
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import REPOSITORY, create_parser, read_output

GAMES_PER_ROUND = 4


def play_round(engines: list[str], nodes: int | None) -> int:
    """The first engine's wins less its losses."""
    with tempfile.TemporaryDirectory() as directory:
        settings = {"GAMES": str(GAMES_PER_ROUND), "PGN": f"{directory}/round.pgn", "NODES": str(nodes or "")}
        command = [str(REPOSITORY / "scripts/match.sh"), *engines]
        output = subprocess.check_output(command, env=os.environ | settings, text=True)
    wins, losses = re.findall(r"Result: \+(\d+) =\d+ -(\d+)", output)[-1]
    return int(wins) - int(losses)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("search", choices=["alpha_beta", "puct"])
    parser.add_argument("state", type=Path, help="the JSON file that holds the values")
    parser.add_argument("--rounds", type=int, default=2000)
    parser.add_argument("--nodes", type=int, help="a node limit instead of match.sh's TC")
    parser.add_argument("--concurrency", type=int, default=1, help="rounds that are played at once")
    parser.add_argument("--rate", type=float, default=0.012, help="steps moved for each game of lead")
    parser.add_argument("--only", default="", help="a pattern that the names must contain")
    arguments = parser.parse_args()

    table = subprocess.check_output([arguments.engine, "tunables", arguments.search], text=True)
    declared = {
        name: [int(number) for number in numbers]
        for name, _type, *numbers, _rate in (row.split(", ") for row in table.splitlines())
        if re.search(arguments.only, name)
    }
    if not declared:
        sys.exit(f"no constant matches --only {arguments.only}")
    if f"option name {next(iter(declared))} " not in read_output(arguments.engine, given="uci\n"):
        sys.exit(f"{arguments.engine} has no options for the constants: build it with `--features tune`")
    state = json.loads(
        arguments.state.read_text() if arguments.state.exists() else '{"round": 0, "values": {}}'
    )
    state["values"] = {name: numbers[0] for name, numbers in declared.items()} | state["values"]
    network = "flynet" if arguments.search == "puct" else "nnue"

    def perturb_values(signs: dict[str, int], steps: float) -> dict[str, float]:
        """Moves the selected values by `steps`. The others keep their saved values."""
        saved: dict[str, float] = state["values"]
        return saved | {
            name: min(max(saved[name] + steps * signs[name] * step, minimum), maximum)
            for name, (_, minimum, maximum, step) in declared.items()
        }

    lock = threading.Lock()

    def run_round(_index: int) -> None:
        signs = {name: random.choice([-1, 1]) for name in declared}
        sides = [
            ",".join(f"{name}={round(value)}" for name, value in perturb_values(signs, steps).items())
            for steps in (1, -1)
        ]
        lead = play_round([f"{arguments.engine},Network={network},{side}" for side in sides], arguments.nodes)
        with lock:
            # The rate falls to a third over the run, so that late noise moves the values less.
            rate = arguments.rate / (1 + 2 * state["round"] / arguments.rounds)
            state.update(round=state["round"] + 1, values=perturb_values(signs, rate * lead))
            with tempfile.NamedTemporaryFile("w", dir=arguments.state.parent, delete=False) as staged:
                json.dump(state, staged, indent=2)
            Path(staged.name).replace(arguments.state)

    with ThreadPoolExecutor(arguments.concurrency) as pool:
        list(pool.map(run_round, range(state["round"], arguments.rounds)))
    for name, value in state["values"].items():
        print(f"{name} = {round(value)}")


if __name__ == "__main__":
    main()
