"""The stopwatch that every Python contender shares; peer.R has the same one."""

import time
from collections.abc import Callable
from typing import Any

BATCH_SECONDS = 0.03  # long enough for R's millisecond clock


def best_time(call: Callable[[], Any], budget: float) -> tuple[float, Any]:
    """CPU seconds a call takes in the fastest batch, and its result.

    Batches repeat until `budget` seconds are spent, so a slow call runs once.
    """
    best, spent = float("inf"), 0.0
    while True:
        calls, began = 0, time.process_time()
        while (elapsed := time.process_time() - began) < BATCH_SECONDS:
            result = call()
            calls += 1
        best, spent = min(best, elapsed / calls), spent + elapsed
        if spent >= budget:
            return best, result
