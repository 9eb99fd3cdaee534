"""Compares agents that take only a question, with no config."""

import json
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from divlab import _core
from divlab._agents import Reply
from divlab._experiment import run
from divlab._results import Results

Agent: TypeAlias = Callable[[str], Reply | Awaitable[Reply]]


def compare_agents(
    agents: Mapping[str, Agent],
    questions: Iterable[str] | str | os.PathLike[str],
    k: int = 8,
    out: str | os.PathLike[str] = "results/agents",
    *,
    embedder: str | None = None,
    headline: str | None = None,
    baseline: str | None = None,
    prices: Mapping[str, Mapping[str, float]] | None = None,
    concurrency: int = 1,
    retry_failed: bool = False,
    accept_losses: bool = False,
    redo: str | Sequence[str] = (),
    keep_answers: bool = False,
) -> Results:
    """Finds which of `agents` gives the most varied answers to `questions`, which are texts or the path of a file.

    An agent, plain or async, gets a question. It returns an answer, a list of any number, or a dict with `answers` and
    `usage`. It is called until it has given `k`, so all sets are of one size. `prices` has, for an agent's name, the
    dollars per million `input` and `output` tokens.

    Every reply is stored in `out`, so the same call resumes, and pays only for new agents and questions.
    """
    prices = prices or {}
    if not agents or not prices.keys() <= agents.keys():
        raise _core.InputError("`agents` must have a function under each name, and `prices` no other names")
    is_file = isinstance(questions, str | os.PathLike)
    config = {
        "name": "agents",
        "seed": 1,
        "rounds": 1,
        "k": [k],
        "questions": {"path": os.fspath(questions)} if is_file else {"texts": list(questions)},  # type: ignore[arg-type]
        "scoring": {"embedders": embedder and [embedder], "headline": headline, "baseline": baseline},
        "condition": [{"name": name, "concurrency": concurrency, "prices": prices.get(name)} for name in agents],
    }
    source = "\n".join(f"{key} = {_toml(value)}" for key, value in config.items())
    switches = {
        "offline": False,
        "generate_only": False,
        "retry_failed": retry_failed,
        "accept_losses": accept_losses,
        "keep_answers": keep_answers,
    }
    return run("compare_agents", source, out, agents, lambda request: request["question"], redo, switches)


def _toml(value: object) -> str:
    """Apart from tables and one control character, JSON's values are TOML's too."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(each)}" for key, each in value.items() if each is not None) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(getattr(value, "item", lambda: value)(), ensure_ascii=False).replace("\x7f", "\\u007f")
