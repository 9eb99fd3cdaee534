"""These run inspect_ai's own commands, which must find the scorer by its entry point."""

import math
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import command_line
from inspect_ai.log import read_eval_log

TASKS = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import includes
from inspect_ai.solver import solver

ANSWERS = {
    "pets": ["A cat.", "A goldfish in a bowl.", "A cat."],
    "food": ["Soup.", "A slice of pie.", "Fried rice with egg."],
    "silent": ["Nothing much.", "", "Little."],
}

@solver
def scripted():
    async def solve(state, generate):
        state.output = ModelOutput.from_content("mockllm/model", ANSWERS[state.sample_id][state.epoch - 1])
        return state
    return solve

def names(scorer):
    return Task(dataset=[Sample(id=id, input="Name one.", target="cat") for id in ANSWERS], solver=scripted(), scorer=scorer)

@task
def varied():
    from divlab.inspect_ai import diversity
    return names([includes(), diversity()])

@task
def plain():
    return names(includes())
"""


def inspect(*arguments):
    Path("tasks.py").write_text(TASKS)
    command = [Path(sys.executable).with_name("inspect"), *arguments, "--display", "plain"]
    printed = subprocess.run(command, check=False, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert printed.returncode == 0, printed.stdout + printed.stderr
    return printed.stdout


def evaluate(task, epochs):
    printed = inspect("eval", f"tasks.py@{task}", "--model", "mockllm/model", "--epochs", str(epochs))
    [log] = Path("logs").glob("*.eval")
    return log, printed


def metrics_in(log):
    scores = read_eval_log(log).results.scores
    assert "accuracy" in scores[0].metrics
    return {name: metric.value for score in scores[1:] for name, metric in score.metrics.items()}


def assert_equals_the_command_line(log, printed):
    with_three = [float(row["vendi"]) for row in command_line("score", log, "--skip-empty") if row["n"] == "3"]
    metrics = metrics_in(log)
    assert metrics["vendi"] == pytest.approx(statistics.mean(with_three), abs=1e-5)
    assert (metrics["answers_per_sample"], metrics["samples_left_out"]) == (3, 1)
    assert f"{metrics['vendi']:.3f}" in printed


def test_an_eval_with_epochs_reports_the_score():
    assert_equals_the_command_line(*evaluate("varied", 3))


def test_an_old_log_gets_the_score_beside_its_own():
    log, _ = evaluate("plain", 3)
    printed = inspect("score", log, "--scorer", "divlab/diversity", "--action", "append", "--overwrite")
    assert_equals_the_command_line(log, printed)


def test_one_epoch_gives_no_score():
    assert math.isnan(metrics_in(evaluate("varied", 1)[0])["vendi"])
