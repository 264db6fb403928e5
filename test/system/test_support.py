"""The tests' own tools must not hide a fault."""
import pytest

from support.noise import timing, up_to_three_tries
from support.tare import run


def miss():
    with timing():
        assert not "in time"


def crash():
    with timing():
        run("sh", "-c", "kill -SEGV $$")


def miscount():
    assert not "exact"


@pytest.mark.parametrize("failure, tries", [(miss, 3), (crash, 1), (miscount, 1)])
def test_only_a_timing_is_tried_again(failure, tries):
    made = []
    with pytest.raises(AssertionError):
        up_to_three_tries(lambda: (made.append(1), failure()))()
    assert len(made) == tries
