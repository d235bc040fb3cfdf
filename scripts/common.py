"""What the scripts share: finding engines, and timing."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent


def create_parser(description: str | None) -> argparse.ArgumentParser:
    """A parser with the option that every script has."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--engine", default=str(REPOSITORY / "target/release/bearfly"))
    return parser


def find_program(name: str) -> str:
    """Looks on PATH, and where Debian installs chess engines."""
    found = shutil.which(name, path=os.environ.get("PATH", "") + os.pathsep + "/usr/games")
    if found is None:
        sys.exit(f"{name} was not found: install it, or put it on PATH")
    return found


def read_output(*command: str, given: str = "") -> str:
    """Runs a command that must succeed."""
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, check=True).stdout


def measure_median_seconds(work: Callable[[], object], budget: float = 1.0) -> float:
    """The median time of `work`, after one run to warm up."""
    work()
    times: list[float] = []
    while sum(times) < budget or len(times) < 3:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


class Pipe:
    """A UCI engine with nothing between it and the stopwatch."""

    def __init__(self, program: str, options: dict[str, object]) -> None:
        self.process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        settings = "".join(f"setoption name {name} value {value}\n" for name, value in options.items())
        self.send_and_wait(f"uci\n{settings}isready", "readyok")

    def send_line(self, commands: str) -> None:
        assert self.process.stdin
        os.write(self.process.stdin.fileno(), f"{commands}\n".encode())

    def send_and_wait(self, commands: str, last: str) -> str:
        """Sends commands, and returns the output up to the line that starts with `last`."""
        assert self.process.stdout
        self.send_line(commands)
        output, marker = b"\n", f"\n{last}".encode()
        while marker not in output or not output.endswith(b"\n"):
            block = os.read(self.process.stdout.fileno(), 1 << 16)
            if not block:
                sys.exit(f"the engine ended before `{last}`")
            output += block
        return output.decode()

    def get_peak_megabytes(self) -> float:
        """The most memory that has been resident, as Linux reports it."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    def close(self) -> None:
        self.process.communicate(b"quit\n")
