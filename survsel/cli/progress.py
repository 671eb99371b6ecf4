"""What the terminal shows, on stderr, while an analysis runs; and Ctrl-C."""

import math
import os
import signal
import sys
import threading
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import click

INTERRUPTED = 130  # the shell's code for SIGINT
_GRACE = 0.7  # seconds that Python gets to stop by itself after Ctrl-C
_FRAME = 0.1  # seconds between drawings of the bar
_QUIET = 10.0  # seconds between the lines that a log gets about one stage


@contextmanager
def working() -> Iterator[Callable[[str, int, int], None]]:
    """Show progress and the compiling notice, and stop promptly on Ctrl-C. Write no file in it."""
    from survsel.glm._compiled.kernel import on_compile

    def notice() -> None:
        text = "Compiling the solver for this computer. Only the first run needs this (about 20 s)."
        print(text, file=sys.stderr, flush=True)

    display = _bar() if sys.stderr.isatty() else _lines()
    with _prompt_interrupt(), display as progress, on_compile(notice):
        yield progress


class Pace:
    """Foretells the rest of a stage from its recent half, so that a slow start is forgotten."""

    def __init__(self) -> None:
        self.marks: list[tuple[int, float]] = []  # work done, and when

    def left(self, done: int, total: int, now: float) -> str:
        self.marks.append((done, now))
        # From before the half-way mark, so that a long task counts with the time that it took.
        before, then = self.marks[max(bisect_right(self.marks, (done / 2, math.inf)) - 1, 0)]
        # The first steps are counted by guesswork, and leap as tasks get timed.
        early = 5 * done < total and now - then < 60
        if early or before == done or done == total:
            return ""
        seconds = (now - then) * (total - done) / (done - before)
        if seconds > 100:
            return f"about {seconds / 60:.0f} min left"
        return f"about {math.ceil(seconds)} s left"


@contextmanager
def _bar() -> Iterator[Callable[[str, int, int], None]]:
    from rich import progress as rich
    from rich.console import Console

    bar = rich.Progress(
        rich.SpinnerColumn(),
        rich.TextColumn("{task.description}"),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TextColumn("{task.fields[left]}"),
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
    )
    pace, drawn, spinner = Pace(), 0.0, ExitStack()

    def show(stage: str, done: int, total: int) -> None:
        nonlocal pace, drawn
        now = time.monotonic()
        if bar.tasks[0].description != stage:
            pace = Pace()
            # A stage that counts its steps draws them itself: a thread would rule out forking.
            spinner.close()
            if total <= 1:
                spinner.enter_context(_every(_FRAME, bar.refresh))
            bar.remove_task(bar.task_ids[0])
            bar.add_task(stage, total=total if total > 1 else None, left="")
        bar.update(bar.task_ids[0], completed=done, left=pace.left(done, total, now))
        if now - drawn >= _FRAME:
            drawn = now
            bar.refresh()

    with bar, spinner:
        bar.add_task("Starting", total=None, left="")
        spinner.enter_context(_every(_FRAME, bar.refresh))
        yield show


@contextmanager
def _every(seconds: float, call: Callable[[], object]) -> Iterator[None]:
    def repeat() -> None:
        while not over.wait(seconds):
            call()

    over, thread = threading.Event(), threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


@contextmanager
def _lines() -> Iterator[Callable[[str, int, int], None]]:
    """For a log or a pipe: a line as each stage begins, and now and then while it lasts."""
    current, pace, spoke = "", Pace(), 0.0

    def show(stage: str, done: int, total: int) -> None:
        nonlocal current, pace, spoke
        now = time.monotonic()
        if stage != current:
            current, pace, spoke = stage, Pace(), now
            click.echo(f"{stage}...", err=True)
        if (left := pace.left(done, total, now)) and now - spoke >= _QUIET:
            spoke = now
            click.echo(f"{stage}: {done / total:.0%}, {left}", err=True)

    yield show


@contextmanager
def _prompt_interrupt() -> Iterator[None]:
    """End the process soon after Ctrl-C: Python's own exit would wait for the running fits."""

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # a second one would cut the tidying short
        end = threading.Timer(_GRACE, os._exit, [INTERRUPTED])
        end.daemon = True
        end.start()
        raise KeyboardInterrupt

    # A job that a shell put in the background ignores Ctrl-C, and only one thread may handle it.
    usual = signal.default_int_handler
    in_charge = threading.current_thread() is threading.main_thread()
    if in_charge and signal.getsignal(signal.SIGINT) is usual:
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGINT) is interrupt:
            signal.signal(signal.SIGINT, usual)
