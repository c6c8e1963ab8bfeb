"""`claimbook anchor`, and `claimbook key rotate`, which anchors the change."""

import signal
import sys
import threading
from typing import TYPE_CHECKING, Annotated

import msgspec
from typer import Argument, Option

from claimbook.cli import output
from claimbook.cli.budgets import BookKeystoreOption, load_book_key
from claimbook.cli.options import BookOption, JsonOption, OptionalRpcOption, RpcOption
from claimbook.cli.party import (
    MAX_FEE,
    KeystoreOption,
    MaxFeeOption,
    TimeoutOption,
    fee_cap,
    load_key,
)
from claimbook.ledger.errors import BadInput, ClaimbookError

if TYPE_CHECKING:
    from claimbook.bridge.checking.anchors import Anchored


def anchor(
    book: BookOption,
    rpc: RpcOption,
    anchor_log: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="The log. The book remembers it from the first time."),
    ] = None,
    every: Annotated[
        str | None, Option(metavar="DURATION", help="Keep anchoring this often, until stopped.")
    ] = None,
    book_keystore: BookKeystoreOption = None,
    max_fee: MaxFeeOption = MAX_FEE,
    timeout: TimeoutOption = "3m",
    json: JsonOption = False,
) -> None:
    """Put the book's position and hash on chain. The book's key sends it, and pays the gas."""
    from claimbook.bridge.checking import anchors
    from claimbook.bridge.nodes.node import Node
    from claimbook.bridge.parties.plans import JOBS
    from claimbook.bridge.parties.times import parse_duration
    from claimbook.bridge.parties.wallet import Wallet
    from claimbook.ledger.book import Book

    seconds = None if every is None else parse_duration(every)
    if seconds is not None and not 0 < seconds <= 366 * 86400:
        raise BadInput("--every takes from a second to a year")

    def report(news: "Anchored | ClaimbookError") -> None:
        if isinstance(news, ClaimbookError):
            output.note(f"claimbook: {news}; trying again")
        elif news.transaction:
            output.say(msgspec.json.encode(news.to_json()).decode() if json else _line(news))
            sys.stdout.flush()

    with Book.open(book) as opened:
        key = load_book_key(book_keystore)
        wallet = Wallet(
            Node(rpc), key, parse_duration(timeout), max_fee=fee_cap(max_fee), folder=JOBS
        )
        if seconds is not None:
            # An anchor that is cut off lands or does not, and the next one finds out which.
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
            anchors.keep_anchoring(opened, wallet, seconds, threading.Event(), report, anchor_log)
        elif json:
            output.say_json(anchors.anchor(opened, wallet, anchor_log).to_json())
        else:
            output.say(_line(anchors.anchor(opened, wallet, anchor_log)))


def rotate(
    book: BookOption,
    key: Annotated[str, Argument(metavar="ADDRESS", help="The new key, from `key new`.")],
    operator: Annotated[
        list[str] | None,
        Option("--new-operator", metavar="ADDRESS", help="Replace the operators with these."),
    ] = None,
    signature: Annotated[
        list[str] | None,
        Option(metavar="HEX", help="An operator's. Two stand in for the present key."),
    ] = None,
    sign_only: Annotated[
        bool, Option("--sign-only", help="As an operator, print your signature for this change.")
    ] = False,
    rpc: OptionalRpcOption = None,
    book_keystore: BookKeystoreOption = None,
    keystore: KeystoreOption = None,
    max_fee: MaxFeeOption = MAX_FEE,
    timeout: TimeoutOption = "3m",
    json: JsonOption = False,
) -> None:
    """Give the book a new key. The present one signs the change, and anchors it."""
    from claimbook.bridge.checking import rotation
    from claimbook.bridge.parties.times import parse_duration
    from claimbook.bridge.syncing.chains import nodes_by_chain
    from claimbook.ledger.book import Book

    operators = operator or ()
    with Book.open(book) as opened:
        if sign_only:
            message = rotation.message(opened, key, operators)
            output.say_signature(message, load_key(keystore).signer.sign(message), json=json)
            return
        anchored: list[Anchored] = []
        if signature:
            position = rotation.rotate(opened, key, operators, signatures=signature)
        else:
            old, nodes = load_book_key(book_keystore), nodes_by_chain(rpc)[0] if rpc else []
            seconds, cap = parse_duration(timeout), fee_cap(max_fee)
            rotation.require_nodes(opened, nodes)
            position = rotation.rotate(opened, key, operators, signer=old.signer)
            anchored = rotation.hand_over(opened, old, nodes, seconds, cap)
    if json:
        anchors = [each.to_json() for each in anchored]
        output.say_json({"key": key.lower(), "position": position, "anchors": anchors})
        return
    output.say(f"The book's key is {key}, from record {position:,} on.")
    for each in anchored:
        output.say(_line(each))


def _line(anchored: "Anchored") -> str:
    position, digest = anchored.head
    how = f"in transaction {anchored.transaction}" if anchored.transaction else "already"
    return f"Anchored {position}:0x{digest.hex()} {how}"
