"""The one way that a moment is written, in events, repairs, audits and the request log."""

import time


def timestamp(unix_time: float | None = None) -> str:
    """ISO 8601 in UTC, to the second. By default, now."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(unix_time))
