"""For tests of the times in a real run, in which a process can lose its core at any moment."""
import contextlib
import functools

import pytest

from .tare import CommandFailed


class TimingMissed(AssertionError):
    pass


@contextlib.contextmanager
def timing():
    """Marks the assertions that a busy machine can fail."""
    try:
        yield
    except CommandFailed:
        raise
    except AssertionError as miss:
        raise TimingMissed(str(miss)) from miss


def up_to_three_tries(test):
    """Repeats a test for a failure within `timing()`, and for no other. It runs with no test beside it."""
    @functools.wraps(test)
    def repeated(*arguments, **keywords):
        for _ in range(2):
            with contextlib.suppress(TimingMissed):
                return test(*arguments, **keywords)
        return test(*arguments, **keywords)

    repeated.pytestmark = [*getattr(test, "pytestmark", ()), pytest.mark.alone.mark]
    return repeated
