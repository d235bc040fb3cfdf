#!/usr/bin/env python3
"""Measures a search through UCI. Run it on cores that are otherwise idle."""

import argparse
import random
import re
import statistics
import time
from pathlib import Path

import chess

from common import Pipe, create_parser, find_program, read_output


def spawn_bearfly(arguments: argparse.Namespace, threads: int = 1) -> Pipe:
    option = "ModelPath" if Path(arguments.model).exists() else "Network"
    return Pipe(arguments.engine, {option: arguments.model, "Threads": threads})


def measure_speed(arguments: argparse.Namespace) -> None:
    """Nodes a second beside Stockfish, taking turns on the same positions."""
    engines = {
        "Stockfish": Pipe(find_program(arguments.peer), {}),
        "Bearfly": spawn_bearfly(arguments),
        "Bearfly on two threads": spawn_bearfly(arguments, threads=2),
    }
    nodes, seconds = dict.fromkeys(engines, 0), dict.fromkeys(engines, 0.0)
    listed = (
        arguments.suite.read_text() if arguments.suite else read_output(arguments.engine, "bench", "--list")
    )
    for record in listed.splitlines()[:48]:
        for name, pipe in engines.items():
            pipe.send_and_wait(f"ucinewgame\nposition fen {' '.join(record.split()[:4])}\nisready", "readyok")
            started = time.perf_counter()
            answer = pipe.send_and_wait(f"go movetime {arguments.milliseconds}", "bestmove")
            seconds[name] += time.perf_counter() - started
            nodes[name] += int(re.findall(r" nodes (\d+)", answer)[-1])
    previous = None
    for name, pipe in engines.items():
        rate = nodes[name] / seconds[name]
        print(f"{name}: {rate:,.0f} nodes a second" + (f", {rate / previous:.2f}x" if previous else ""))
        previous = rate
        pipe.close()


def measure_endurance(arguments: argparse.Namespace) -> None:
    """How fast `stop` is answered, and the memory after one long `go infinite`."""
    pipe, delays, waits = spawn_bearfly(arguments), [], random.Random(1)
    fens = read_output(arguments.engine, "bench", "--list").splitlines()
    searches = [(fen, waits.uniform(0.001, 0.1)) for fen in fens * 2]
    for fen, seconds in [*searches, (chess.STARTING_FEN, arguments.milliseconds / 1000)]:
        pipe.send_line(f"position fen {fen}\ngo infinite")
        deadline = time.perf_counter() + seconds
        while (left := deadline - time.perf_counter()) > 0:
            time.sleep(min(left, 1.0))
            pipe.send_and_wait("isready", "readyok")
        started = time.perf_counter()
        pipe.send_and_wait("stop", "bestmove")
        delays.append(1000 * (time.perf_counter() - started))
    print(f"stop: median {statistics.median(delays):.2f} ms, worst {max(delays):.2f} ms of {len(delays)}")
    print(f"peak memory: {pipe.get_peak_megabytes():.0f} MB with Hash 16")
    pipe.close()


def measure_mates(arguments: argparse.Namespace) -> None:
    """Checks every mate that is announced on a `bm #N` suite against the record and its own line."""
    records, found, faults = arguments.suite.read_text().splitlines(), 0, 0
    pipe = spawn_bearfly(arguments)
    for record in records:
        fen, known = re.findall(r"^(.*) bm #(-?\d+)", record)[0]
        output = pipe.send_and_wait(
            f"ucinewgame\nposition fen {fen}\ngo movetime {arguments.milliseconds}", "bestmove"
        )
        claims = set(re.findall(r"score mate (-?\d+) .* pv (.*)", output))
        found += bool(claims)
        for claim, line in claims:
            board, moves = chess.Board(fen), int(claim)
            for move in line.split():
                board.push_uci(move)
            whole = board.is_checkmate() and len(board.move_stack) == (
                2 * moves - 1 if moves > 0 else -2 * moves
            )
            if not whole or moves / int(known) < 1:
                faults += 1
                print(f"mate {claim} with {line} in {record}")
    print(f"mates found in {found} of {len(records)}; {faults} claims are false or lack their line")
    pipe.close()


def main() -> None:
    measures = {"speed": measure_speed, "endurance": measure_endurance, "mates": measure_mates}
    parser = create_parser(__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--model", default="nnue", help="a network's name or a model's path")
    parser.add_argument("--peer", default="stockfish", help="the Stockfish that `speed` compares with")
    parser.add_argument("--suite", type=Path, help="an EPD file")
    parser.add_argument("--milliseconds", type=int, default=1000, help="the time for each search")
    arguments = parser.parse_args()
    if arguments.measure == "mates" and not arguments.suite:
        parser.error(f"{arguments.measure} needs --suite")
    measures[arguments.measure](arguments)


if __name__ == "__main__":
    main()
