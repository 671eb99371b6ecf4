"""What the terminal shows, on stderr, while an analysis runs; and Ctrl-C."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import click

INTERRUPTED = 130  # the shell's code for SIGINT
_GRACE = 1.2  # seconds that Python gets to stop by itself after Ctrl-C
_QUIET = 10.0  # seconds between the lines that a log gets about one stage


@contextmanager
def working() -> Iterator[Callable[[str, int, int], None]]:
    """Show progress and the compiling notice, and stop promptly on Ctrl-C. Write no file in it."""
    from survsel.glm.compiled import on_compile

    def notice() -> None:
        text = "Compiling the solver for this computer. Only the first run needs this (about 30 s)."
        print(text, file=sys.stderr, flush=True)

    display = _bar() if sys.stderr.isatty() else _lines()
    with _prompt_interrupt(), display as progress, on_compile(notice):
        yield progress


@contextmanager
def _bar() -> Iterator[Callable[[str, int, int], None]]:
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.SpinnerColumn(),
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeRemainingColumn(),
    )
    # Resamples finish in bursts, so the estimate uses the whole stage and not its last seconds.
    bar = rich.Progress(
        *columns, console=Console(stderr=True), transient=True, speed_estimate_period=86_400
    )

    def show(stage: str, done: int, total: int) -> None:
        task = bar.tasks[0]
        if task.description != stage:
            bar.remove_task(task.id)
            bar.add_task(stage, total=total if total > 1 else None)
        bar.update(bar.task_ids[0], completed=done)

    with bar:
        bar.add_task("Starting", total=None)
        yield show


@contextmanager
def _lines() -> Iterator[Callable[[str, int, int], None]]:
    """For a log or a pipe: a line as each stage begins, and now and then while it lasts."""
    current, began, spoke = "", 0.0, 0.0

    def show(stage: str, done: int, total: int) -> None:
        nonlocal current, began, spoke
        now = time.monotonic()
        if stage != current:
            current, began, spoke = stage, now, now
            click.echo(f"{stage}...", err=True)
        elif now - spoke >= _QUIET and 0 < done < total:
            spoke, left = now, (now - began) * (total - done) / done
            click.echo(f"{stage}: {done / total:.0%}, about {left:.0f} s left", err=True)

    yield show


@contextmanager
def _prompt_interrupt() -> Iterator[None]:
    """End the process soon after Ctrl-C, even inside a compiled call that cannot notice it.

    Python runs signal handlers only between its own instructions, but it writes the signal's
    number to a socket at once, where another thread can see it.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    previous = signal.set_wakeup_fd(writer.fileno())
    noticed = threading.Event()
    threading.Thread(target=_watch, args=(reader, noticed), daemon=True).start()
    try:
        yield
    finally:
        noticed.set()
        signal.set_wakeup_fd(previous)
        writer.close()


def _watch(reader: socket.socket, noticed: threading.Event) -> None:
    with reader:
        while (received := reader.recv(1)) and received[0] != signal.SIGINT:
            pass
    if not received:
        return
    time.sleep(_GRACE)
    if not noticed.is_set():
        show_cursor = "\x1b[?25h" if os.isatty(2) else ""
        os.write(2, f"{show_cursor}\nInterrupted.\n".encode())
    if multiprocessing := sys.modules.get("multiprocessing"):
        for worker in multiprocessing.active_children():
            with suppress(OSError):
                worker.terminate()
    os._exit(INTERRUPTED)
