"""`claimbook work` keeps no more than a page, however much awaits."""

import json
from types import SimpleNamespace

import pytest

import servers
from claimbook import Remote


@pytest.mark.parametrize("count", [0, 1, 5])
def test_jobs_are_printed_as_they_come(claimbook, capsys, monkeypatch, count):
    printed, service = [], f"http://{servers.LOOPBACK}:{servers.free_port()}"

    def jobs():
        for number in range(count):
            printed.append(capsys.readouterr().out)
            assert "".join(printed).count("id") >= number - 1
            yield SimpleNamespace(model_dump=lambda mode, n=number: {"id": n})

    monkeypatch.setenv("CLAIMBOOK_ACCESS_TOKEN", "unused")
    monkeypatch.setattr(Remote, "work", lambda _remote, _address: jobs())
    printed.append(claimbook("work", "--service", service, "--json", status=0).out)
    assert json.loads("".join(printed)) == {"work": [{"id": number} for number in range(count)]}
