"""One way to time a call."""

import time


def seconds(call, budget=2.0, most=30):
    """Return the best time of up to ``most`` calls, repeating while ``budget`` seconds last."""
    times = []
    while len(times) < most and sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)
