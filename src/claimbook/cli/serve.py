"""`claimbook serve`."""

import os
import signal
import time
from functools import partial
from typing import Annotated

from typer import Option

from claimbook.cli.budgets import BOOK_KEY_VARIABLE, BookKeystoreOption, load_book_key
from claimbook.cli.options import BookOption, JsonOption, RpcOption
from claimbook.cli.party import MAX_FEE, MaxFeeOption, fee_cap, load_key
from claimbook.cli.reconcile import AnswerForOption
from claimbook.cli.sender import SENDER_KEY_VARIABLE, SenderKeystoreOption
from claimbook.ledger.errors import BadInput


def serve(
    rpc: RpcOption,
    escrow: Annotated[
        list[str], Option(metavar="ADDRESS", help="The escrow. Repeat it for more than one.")
    ],
    book: BookOption,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = 8480,
    host: Annotated[str, Option(metavar="IP", help="Where to listen.")] = "127.0.0.1",
    public_url: Annotated[
        str | None,
        Option(metavar="URL", help="What callers use, beyond loopback or behind a proxy."),
    ] = None,
    answer_for: AnswerForOption = None,
    reconcile_every: Annotated[str, Option(metavar="DURATION", help="Between checks.")] = "1h",
    anchor_every: Annotated[
        str | None, Option(metavar="DURATION", help="Anchor this often, in the book's last log.")
    ] = None,
    stale_after: Annotated[
        str, Option(metavar="DURATION", help="The age of `finalized` at which it is not ready.")
    ] = "1h",
    book_keystore: BookKeystoreOption = None,
    sender_keystore: SenderKeystoreOption = None,
    funder: Annotated[
        list[str] | None, Option(metavar="ADDRESS", help="A funder for the sender to serve.")
    ] = None,
    daily_gas: Annotated[
        str | None, Option(metavar="ETHER", help="The most that its gas may cost in 24 hours.")
    ] = None,
    max_fee: MaxFeeOption = MAX_FEE,
    keeper: Annotated[bool, Option(help="Let it send the timeouts that are due.")] = True,
    json: JsonOption = False,
) -> None:
    """Follow the chain, reconcile, and serve the page and the API, until stopped."""
    from claimbook.bridge.parties.keys import Key
    from claimbook.bridge.parties.times import parse_duration
    from claimbook.bridge.sending.attempts import GasLimits
    from claimbook.bridge.sending.sender import Sender
    from claimbook.bridge.syncing.chains import bridges
    from claimbook.ledger.amounts import parse_amount
    from claimbook.ledger.book import Book
    from claimbook.log import log
    from claimbook.service.parts import Service
    from claimbook.service.server import serving

    signals: list[int] = []
    periods = [
        parse_duration(each) for each in (reconcile_every, stale_after, anchor_every or "1s")
    ]
    if not all(periods):
        raise BadInput("a period must be longer than nothing")
    most_wei = fee_cap(max_fee)
    has_key = book_keystore or os.environ.get(BOOK_KEY_VARIABLE)
    book_key = load_book_key(book_keystore) if has_key else None
    if bool(funder) != bool(daily_gas):
        raise BadInput("a sender takes both a --funder to serve and a --daily-gas")
    silences: list[str] = []
    found = bridges(rpc, escrow, silences.append)
    for silence in silences:
        log("warning", "node", error=silence)
    with Book.open(book, create=True) as opened:
        sender_for = None
        if funder and daily_gas:
            limits = GasLimits(parse_amount(daily_gas, 18), most_wei)
            key = (
                load_key(sender_keystore)
                if sender_keystore
                else Key.from_environment(SENDER_KEY_VARIABLE)
            )
            sender_for = partial(
                Sender, opened, key=key, funders=funder, limits=limits, keeper=keeper
            )
        service = Service(
            opened,
            found,
            book_key=book_key,
            sender_for=sender_for,
            unsorted=rpc if silences else (),
            tokens=answer_for or (),
            public_url=public_url,
            reconcile_every=periods[0],
            stale_after=periods[1],
            anchor_every=periods[2] if anchor_every else None,
            max_fee=most_wei,
        )
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda received, _frame: signals.append(received))
        with serving(service, host, port) as url:
            log("info", "started", url=url, budgets=bool(book_key), sender=bool(sender_for))
            print(f'{{"url": "{url}"}}' if json else f"Serving {url}", flush=True)
            while not signals:
                time.sleep(0.1)
        log("info", "stopped")
