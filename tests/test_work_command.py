"""`claimbook work` keeps no more than a page, however much awaits."""

import json
from types import SimpleNamespace

import pytest

from claimbook.cli import work


@pytest.mark.parametrize("count", [0, 1, 5])
def test_jobs_are_printed_as_they_come(capsys, count):
    printed = []

    def jobs():
        for number in range(count):
            printed.append(capsys.readouterr().out)
            assert "".join(printed).count("id") >= number - 1
            yield SimpleNamespace(model_dump=lambda mode, n=number: {"id": n})

    work._list(jobs(), json=True)
    whole = "".join(printed) + capsys.readouterr().out
    assert json.loads(whole) == {"work": [{"id": number} for number in range(count)]}
