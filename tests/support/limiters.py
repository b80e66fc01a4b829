"""Rate limiters of the usual kinds, for `count` requests in `seconds`.

Each is a function of a request's time. It returns None to let it through, or how long it should have waited.
"""

from collections import deque


def sliding_window(count, seconds):
    passed = deque()

    def wait_at(now):
        while passed and passed[0] <= now - seconds:
            passed.popleft()
        if len(passed) >= count:
            return passed[0] + seconds - now
        passed.append(now)
        return None

    return wait_at


def fixed_window(count, seconds):
    windows = {}

    def wait_at(now):
        windows[now // seconds] = used = windows.get(now // seconds, 0) + 1
        return seconds - now % seconds if used > count else None

    return wait_at


def token_bucket(count, seconds, size=None):
    size, interval, full_at = size or count, seconds / count, 0

    def wait_at(now):
        nonlocal full_at
        if (early := full_at - (size - 1) * interval - now) > 0:
            return early
        full_at = max(full_at, now) + interval
        return None

    return wait_at


def no_burst(count, seconds):
    return token_bucket(count, seconds, size=1)
