"""Calls the user's functions, plain or async, for the rounds that a run asks of them."""

import asyncio
import contextvars
import functools
import inspect
import threading
import traceback
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeAlias

from divlab import _core
from divlab._json import json_of_reply
from divlab._listener import Listener

Reply: TypeAlias = Sequence[str] | Mapping[str, Any]
Agents: TypeAlias = Callable[[dict[str, Any]], Reply | Awaitable[Reply]]

_LOOP_LOCK = threading.Lock()


class AgentsListener(Listener):
    def __init__(
        self, job: _core.Job, agents: Mapping[str, Agents], argument: Callable[[dict[str, Any]], object]
    ) -> None:
        super().__init__()
        self._job = job
        self._agents = agents
        self._argument = argument
        self._errors: list[BaseException] = []

    def answer(self, condition: str, request: dict[str, Any], pending: _core.Pending) -> None:
        # The condition's `concurrency` bounds these threads. As daemons, they let Python exit though one hangs.
        arguments = (self._answer, self._agents[condition], self._argument(request), pending)
        threading.Thread(target=contextvars.copy_context().run, args=arguments, daemon=True).start()

    def raise_first_error(self) -> None:
        """An exit or an interrupt comes before any other."""
        if self._errors:
            raise min(self._errors, key=lambda error: isinstance(error, Exception))

    def _answer(self, function: Agents, argument: Any, pending: _core.Pending) -> None:
        try:
            reply = function(argument)
            if inspect.isawaitable(reply):
                reply = _result_of(reply)
            pending.reply(json_of_reply(reply))
        except BaseException as error:  # noqa: BLE001, since `raise_first_error` raises it.
            self._errors.append(error)
            if not isinstance(error, Exception):
                self._job.stop()
            pending.fail(ascii("".join(traceback.format_exception_only(error)).strip()))


def _result_of(reply: Awaitable[Reply]) -> Reply:
    async def settled() -> Reply | BaseException:
        try:
            return await reply
        except (SystemExit, KeyboardInterrupt) as error:
            # These two would end the loop that every run shares.
            return error

    with _LOOP_LOCK:
        loop = _event_loop()
    result = asyncio.run_coroutine_threadsafe(settled(), loop).result()
    if isinstance(result, BaseException):
        raise result
    return result


@functools.cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One loop serves every run, since an async client stays bound to the loop that first used it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
