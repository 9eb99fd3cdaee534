"""What Python can do while Rust works: run other threads, show progress, and hear Ctrl-C."""

import os
import pty
import signal
import subprocess
import sys
import threading

import nbclient
import nbformat
import numpy as np
import pytest

import divlab

MANY = [f"Sentence number {n} is about something else." for n in range(200_000)]
VECTORS = np.random.default_rng(1).random((900, 900))
SLOW = """
import time, divlab
class Slow:
    def encode(self, texts):
        time.sleep(0.6)
        return [[1, len(text)] for text in texts]
divlab.embed(["a", "bb"], Slow());
"""


@pytest.mark.parametrize(
    "work",
    [lambda: divlab.embed(MANY[:20]), lambda: divlab.vendi(VECTORS)],
)
def test_other_threads_run_meanwhile(work):
    gate, ran = threading.Lock(), []
    gate.acquire()
    other = threading.Thread(target=lambda: (gate.acquire(), ran.append(True)))
    other.start()
    usual = sys.getswitchinterval()
    # At this interval, the other thread runs only if this one lets go of the GIL.
    sys.setswitchinterval(1000)
    try:
        gate.release()
        work()
        assert ran
    finally:
        sys.setswitchinterval(usual)


def test_ctrl_c_ends_an_embedding_that_would_take_an_hour():
    threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        divlab.embed(MANY)
    assert divlab.embed(MANY[:1]).shape == (1, 768)


def test_progress_shows_in_a_terminal_and_not_in_a_log():
    ours, terminal = pty.openpty()
    subprocess.run([sys.executable, "-c", SLOW], stderr=terminal, check=True)
    os.close(terminal)
    assert b"\rembedding: 2/2 texts" in os.read(ours, 1000)
    assert subprocess.run([sys.executable, "-c", SLOW], capture_output=True, check=True).stderr == b""


def test_a_notebook_shows_progress_and_runs_async_agents(config):
    agents = "async def mine(request): return request['perspectives']\n"
    run = "divlab.experiment('experiment.toml', agents={'mine': mine}, generate_only=True).new_calls"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in [SLOW, agents + run]])
    slow, experiment = nbclient.execute(notebook, timeout=120).cells
    assert "embedding: 2/2 texts" in "".join(output.text for output in slow.outputs)
    assert experiment.outputs[-1].data["text/plain"] == "25"
