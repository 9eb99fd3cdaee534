"""Runs an experiment."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from divlab import _core
from divlab._agents import Agents, AgentsListener
from divlab._code import code_of, note_state
from divlab._listener import with_keywords
from divlab._results import Results


class IncompleteError(_core.Error):
    """Some episodes failed or are unfinished. The same call resumes the run."""

    results: Results
    """Those of the part that is finished."""


def experiment(
    config: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    agents: Mapping[str, Agents] | None = None,
    *,
    offline: bool = False,
    generate_only: bool = False,
    retry_failed: bool = False,
    accept_losses: bool = False,
    redo: str | Sequence[str] = (),
    keep_answers: bool = False,
) -> Results:
    """Runs the TOML file `config` as `divlab experiment` does, or resumes it.

    Each of `agents` is one more condition. Its function, plain or async, gets a round as a dict, with `question`, `k`,
    `perspectives` and `previous_answers` among its keys. It returns k answers, or a dict with `answers` and `usage`.
    Its exception ends only that episode, and is raised here once the others are done.

    If a function has changed since it answered, name its condition in `redo`, or else set `keep_answers`.
    """
    switches = {
        "offline": offline,
        "generate_only": generate_only,
        "retry_failed": retry_failed,
        "accept_losses": accept_losses,
        "keep_answers": keep_answers,
    }
    return run(config, None, out, dict(agents or {}), lambda request: request, redo, switches)


def run(
    config: str | os.PathLike[str],
    source: str | None,
    out: str | os.PathLike[str] | None,
    agents: Mapping[str, Callable[[Any], Any]],
    argument: Callable[[dict[str, Any]], object],
    redo: str | Sequence[str],
    switches: dict[str, bool],
) -> Results:
    """`source` stands for the content of `config`. `argument` takes from a request what the `agents` are given."""
    code = [code_of(name, function) for name, function in agents.items()]
    job = _core.experiment(config, source, out, code, [redo] if isinstance(redo, str) else list(redo), switches)
    listener = AgentsListener(job, agents, argument)
    try:
        with _exit_on_sigterm():
            (folder, *fields), reasons = listener.follow(job)
    except (_core.Error, _core.InputError):
        listener.raise_first_error()
        raise
    except BaseException:
        listener.note("Stopping once the replies in flight are recorded. A second Ctrl-C returns at once.")
        with contextlib.suppress(Exception):
            listener.follow(job)
        raise
    finally:
        for before in code:
            note_state(before, agents[before.condition])
    results = Results(Path(folder).absolute(), *fields)
    if reasons:
        listener.raise_first_error()
        error = IncompleteError(with_keywords("\n".join(reasons)))
        error.results = results
        raise error
    return results


@contextlib.contextmanager
def _exit_on_sigterm() -> Iterator[None]:
    """Python would otherwise die at once, and lose the replies in flight."""
    is_free = (
        threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    )
    if is_free:
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        if is_free:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
