"""What the benchmarks share: building divlab, timing a process, and printing ratios."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# The peers get this many threads. With hyper-threading, pin the benchmark to one thread of each core (taskset).
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass
class Process:
    lines: list[str]
    seconds: float
    first_line_seconds: float
    peak_mb: float


@dataclass
class Trial:
    rate: float
    """Higher is faster."""
    first_result_seconds: float
    peak_mb: float


def parser(description: str | None, rounds: int) -> argparse.ArgumentParser:
    result = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    result.add_argument("--rounds", type=int, default=rounds, help="how often each contender runs")
    result.add_argument("--profile", default="dev", help="cargo's profile; dev is what `cargo run` builds")
    result.add_argument("--built", type=Path, help="build nothing, and use this folder, such as target/debug")
    return result


def build(arguments: argparse.Namespace, *options: str) -> dict[str, str]:
    """The program and the examples, by name."""
    profile, built = arguments.profile, arguments.built
    if built:
        return {path.name: str(path.resolve()) for path in [*built.glob("divlab"), *built.glob("examples/*")]}
    command = ["cargo", "build", "--quiet", "--bins", "--examples", "--message-format=json", "--profile", profile]
    messages = map(json.loads, subprocess.check_output([*command, *options], cwd=ROOT).splitlines())
    return {message["target"]["name"]: message["executable"] for message in messages if message.get("executable")}


def wait(process: subprocess.Popen[str]) -> float:
    """Waits for the process, and gives its peak memory in MB, which on Linux is never below this script's own."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def run(command: Sequence[object], allowed: tuple[int, ...] = (0,)) -> Process:
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert process.stdout
    lines = [process.stdout.readline()]
    first_line_seconds = time.perf_counter() - start
    lines += process.stdout.readlines()
    peak_mb = wait(process)
    if process.returncode not in allowed:
        raise SystemExit(f"{command} failed:\n{''.join(lines)}")
    return Process(lines, time.perf_counter() - start, first_line_seconds, peak_mb)


def spread(values: Sequence[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def compare(contenders: Mapping[str, Callable[[], Trial]], rounds: int, unit: str) -> None:
    """Runs the contenders in turn, so that a change in the machine's speed touches all alike."""
    trials: dict[str, list[Trial]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, contender in contenders.items():
            trials[name].append(contender())

    print(f"{'':28}{unit:>12}{'first result':>14}{'peak memory':>13}")
    for name, own in trials.items():
        rate, first = statistics.median(t.rate for t in own), statistics.median(t.first_result_seconds for t in own)
        print(f"{name:28}{rate:12.2f}{first:12.2f} s{max(t.peak_mb for t in own):10.0f} MB")
    for ours in (name for name in trials if name.startswith("divlab")):
        for peer in (name for name in trials if not name.startswith("divlab")):
            ratios = [a.rate / b.rate for a, b in zip(trials[ours], trials[peer], strict=True)]
            print(f"{ours} / {peer}: {spread(ratios)}", flush=True)
