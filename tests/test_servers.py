"""The throwaway servers behave as the other tests assume."""

import psycopg
import pytest

import servers


def test_finalize_mines_just_until_the_head_is_final(anvil):
    anvil.call("anvil_mine", 5)
    assert anvil.call("eth_getBlockByNumber", "finalized", False)["number"] == "0x3"
    anvil.finalize()
    assert anvil.call("eth_getBlockByNumber", "finalized", False)["number"] == "0x5"


def test_a_node_that_cannot_start_says_why():
    with pytest.raises(servers.ServerError, match="--no-such"), servers.anvil("--no-such"):
        pass


def test_postgres_is_durable_across_a_restart(postgres):
    url = postgres.new_database()
    with psycopg.connect(url) as connection:
        connection.execute("CREATE TABLE kept AS SELECT 1")
    postgres.restart()
    with psycopg.connect(url) as connection:
        assert connection.execute("SELECT * FROM kept").fetchall() == [(1,)]
        assert connection.execute("SHOW fsync").fetchone() == ("on",)
