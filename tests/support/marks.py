"""Marking some of a test's cases as slow."""

import pytest


def slow_except(quick, values):
    """`values` as parameters, of which only those named in `quick` run without --slow."""
    assert set(quick) <= set(map(str, values))
    return [
        pytest.param(value, id=str(value), marks=() if str(value) in quick else pytest.mark.slow) for value in values
    ]
