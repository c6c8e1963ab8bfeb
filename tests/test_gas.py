"""Gas is exact, so the benchmark's targets can be held by a test."""

import pytest

from benchmarks import gas


@pytest.mark.parametrize(("path", "target"), gas.TARGETS.items())
def test_a_job_costs_no_more_than_its_target(path, target):
    assert gas.gas_a_job(path) <= target
