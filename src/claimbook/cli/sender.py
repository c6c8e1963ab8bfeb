"""`claimbook sender`, and the options of every command that sends with its key."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from claimbook.cli import output
from claimbook.cli.crew import Crew
from claimbook.cli.options import BookOption, JsonOption, RpcOption
from claimbook.cli.party import MAX_FEE, EscrowAddress, MaxFeeOption, fee_cap, load_key
from claimbook.log import log, log_news, log_status

if TYPE_CHECKING:
    from claimbook.bridge.sending.operations import Operation
    from claimbook.bridge.sending.sender import Sender
    from claimbook.ledger.book import Book

SENDER_KEY_VARIABLE = "CLAIMBOOK_SENDER_KEY"

FundersOption = Annotated[
    list[str],
    Option("--funder", metavar="ADDRESS", help="A funder to serve. Repeat it for more than one."),
]
DailyGasOption = Annotated[
    str, Option("--daily-gas", metavar="ETHER", help="The most that gas may cost in 24 hours.")
]
SenderKeystoreOption = Annotated[
    Path | None,
    Option(
        "--sender-keystore",
        metavar="FILE",
        help=f"The sender's key, as `init` keeps it. Else {SENDER_KEY_VARIABLE}.",
    ),
]


@dataclass(frozen=True)
class Sending:
    """What the options say of a sender."""

    rpc: list[str]
    funders: list[str]
    daily_gas: str
    max_fee: str
    keystore: Path | None

    def open(self, book: "Book", escrow: str, *, keeper: bool = True) -> "Sender":
        """The sender for one escrow."""
        from claimbook.bridge.nodes.node import Node
        from claimbook.bridge.parties.escrow import Escrow
        from claimbook.bridge.parties.keys import Key
        from claimbook.bridge.sending.attempts import GasLimits
        from claimbook.bridge.sending.sender import Sender
        from claimbook.ledger.amounts import parse_amount

        limits = GasLimits(parse_amount(self.daily_gas, 18), fee_cap(self.max_fee))
        key = (
            load_key(self.keystore) if self.keystore else Key.from_environment(SENDER_KEY_VARIABLE)
        )
        place = Escrow(Node(self.rpc), escrow)
        return Sender(book, place, key, funders=self.funders, limits=limits, keeper=keeper)

    def open_for(self, book: "Book", subject: int | str) -> "Sender":
        """The sender for the escrow of an operation or an allocation."""
        from claimbook.bridge.sending.review import escrow_of

        return self.open(book, escrow_of(book, subject).address)


def sender(
    rpc: RpcOption,
    escrow: EscrowAddress,
    book: BookOption,
    funder: FundersOption,
    daily_gas: DailyGasOption,
    max_fee: MaxFeeOption = MAX_FEE,
    sender_keystore: SenderKeystoreOption = None,
    keeper: Annotated[bool, Option(help="Send the timeouts and collections that are due.")] = True,
    once: Annotated[bool, Option("--once", help="Sync, make one round, and stop.")] = False,
    json: JsonOption = False,
) -> None:
    """Follow an escrow, see operations through, and send what is due, until stopped."""
    from claimbook.bridge.checking.restoring import require_current
    from claimbook.bridge.nodes.node import Node
    from claimbook.bridge.syncing.follow import Follower
    from claimbook.bridge.syncing.sync import Bridge
    from claimbook.ledger.book import Book

    bridge = Bridge(Node(rpc), escrow)
    with Book.open(book, create=True) as opened:
        require_current(opened, [bridge.node])
        sending = Sending(rpc, funder, daily_gas, max_fee, sender_keystore)
        running = sending.open(opened, escrow, keeper=keeper)
        if once:
            bridge.sync(opened)
            say_operations(running.tick(), json)
            return
        crew = Crew()
        log("info", "started", sender=running.address)
        crew.start(Follower(opened, bridge, log_status).run)
        crew.start(partial(running.run, on_news=log_news))
        crew.wait()


def say_operations(moved: list["Operation"], json: bool) -> None:
    """Print where these operations now stand."""
    if json:
        output.say_json({"operations": moved})
        return
    for each in moved:
        output.say(f"Operation {each.id}, at nonce {each.nonce}: {each.state}")
    if not moved:
        output.say("No operation has moved on.")
