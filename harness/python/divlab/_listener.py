"""Shows what a job has to say: its notes, warnings and progress."""

import re
import shutil
import sys
import time
import warnings
from types import FrameType
from typing import Any

from divlab import _core

# Work that is over sooner shows no progress, and longer work draws this often.
_SECONDS_BETWEEN_DRAWS = 0.5
# The flags that messages recommend, which here are keyword arguments.
_SWITCHES = "accept-losses|distinct|generate-only|keep-answers|keep-outliers|offline|pool|rarefy|retry-failed"
_SWITCHES += "|skip-empty|verbatim"
_OPTIONS = "avoid|baseline|cache|compare|granularity|group|headline|long-texts|measure|n|out|pair|prefer|question"
_OPTIONS += "|speaker|text|threshold|where"


class ResultWarning(UserWarning):
    """Something that may make a result mislead."""


def with_keywords(message: str) -> str:
    """Rewrites `--skip-empty` as `skip_empty=True`, and `--pair` as `pair=`."""

    def keyword(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_").replace("measure", "measures")
        return f"{name}=True" if flag[2] else f"{name}="

    message = re.sub(r"(?<![\w-])--rarefy (\d+)", r"rarefy=\1", message)
    message = re.sub(r"(?<![\w-])--redo ([^\s:]+)", r'redo="\1"', message)
    return re.sub(rf"(?<![\w-])--(({_SWITCHES})|{_OPTIONS})\b", keyword, message)


class Listener:
    """`Job.wait` calls these methods, on the thread that waits."""

    def __init__(self) -> None:
        self._tasks: dict[int, str] = {}
        self._drawn_at = time.monotonic()
        self._width = 0

    def follow(self, job: _core.Job) -> Any:
        """Returns the job's output. Any exception, such as Ctrl-C's, stops the job."""
        try:
            return job.wait(self)
        except (_core.Error, _core.InputError) as error:
            raise type(error)(with_keywords(str(error))) from None
        finally:
            job.stop()
            self._draw("")

    def note(self, message: str) -> None:
        self._draw("")
        print(with_keywords(message), file=sys.stderr, flush=True)

    def warn(self, message: str) -> None:
        self._draw("")
        warnings.warn(with_keywords(message), ResultWarning, stacklevel=_depth_of_caller())

    def progress(self, task: int, line: str | None) -> None:
        if line is None:
            self._tasks.pop(task, None)
        else:
            self._tasks[task] = line
        if not self._tasks:
            self._draw("")
        elif time.monotonic() - self._drawn_at > _SECONDS_BETWEEN_DRAWS and _is_watched():
            self._drawn_at = time.monotonic()
            self._draw("; ".join(self._tasks.values())[: shutil.get_terminal_size().columns - 1])

    def _draw(self, line: str) -> None:
        # Terminals and notebooks both write over a line after a carriage return.
        if line or self._width:
            print("\r" + line.ljust(self._width), end="" if line else "\r", file=sys.stderr, flush=True)
        self._width = len(line)


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def _depth_of_caller() -> int:
    """A warning points at the line that called this package."""
    frame: FrameType | None = sys._getframe(1)
    depth = 1
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        frame, depth = frame.f_back, depth + 1
    return depth
