"""The throwaway servers behave as the other tests assume."""

import psycopg
import pytest

import servers


def test_finalize_mines_just_until_the_head_is_final(anvil):
    anvil.call("anvil_mine", 5)
    assert anvil.call("eth_getBlockByNumber", "finalized", False)["number"] == "0x3"
    anvil.finalize()
    assert anvil.call("eth_getBlockByNumber", "finalized", False)["number"] == "0x5"


def test_what_was_sent_is_mined_once_that_is_awaited(anvil):
    sender = anvil.call("eth_accounts")[0]
    for _ in range(50):
        sent = anvil.call("eth_sendTransaction", {"from": sender, "to": sender})
        anvil.await_mining()
        assert anvil.call("eth_getTransactionReceipt", sent)


def test_undoing_puts_the_price_of_gas_back_too(anvil):
    before = anvil.height(), anvil.call("eth_gasPrice")
    with anvil.undone():
        anvil.call("anvil_mine", 5)
    assert (anvil.height(), anvil.call("eth_gasPrice")) == before


def test_a_free_port_is_given_out_once():
    assert len({servers.free_port() for _ in range(500)}) == 500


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
