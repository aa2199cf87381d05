"""Running one program in several processes, none of which outlives this one."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

Share = TypeVar("Share")
Result = TypeVar("Result")

# Not a pool, whose processes may start none of their own.
_CONTEXT = multiprocessing.get_context("spawn")


def side_by_side(program: Callable[[Share], Result], shares: Iterable[Share]) -> list[Result]:
    with ExitStack() as stack:
        answers = []
        for share in shares:
            ours, theirs = _CONTEXT.Pipe(duplex=False)
            process = _CONTEXT.Process(target=_work, args=(program, share, theirs))
            with theirs:
                process.start()
            stack.callback(process.join)
            stack.callback(process.terminate)
            answers.append(ours)
        return [answer.recv() for answer in answers]


def end_as_on_ctrl_c() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts deaf to it
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))


def _work(program: Callable[[Any], Any], share: Any, answer: Connection) -> None:
    os.setpgid(0, 0)  # so that Ctrl-C reaches it once, through its parent
    end_as_on_ctrl_c()
    threading.Thread(target=_follow_parent, daemon=True).start()
    with suppress(KeyboardInterrupt):
        result = program(share)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        answer.send(result)


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
