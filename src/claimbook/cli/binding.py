"""`claimbook meter` and `claimbook mandate`: budgets that are bound to money on chain."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from claimbook.cli import output
from claimbook.cli.budgets import (
    BookKeystoreOption,
    Calls,
    Ceiling,
    RequestKey,
    Spender,
    open_budgets,
    say_result,
)
from claimbook.cli.options import BookOption, JsonOption, RpcOption
from claimbook.cli.party import (
    MAX_FEE,
    EscrowAddress,
    KeystoreOption,
    MaxFeeOption,
    TimeoutOption,
    connect,
    load_key,
    say_report,
)
from claimbook.ledger.errors import BadInput

meter = Typer(name="meter", help="Meter many calls against one job, and claim their total.")
mandate = Typer(name="mandate", help="Let a spender hire out of a managed deposit.")

JobFile = Annotated[Path, Argument(metavar="JOB_FILE", help="As `lock` wrote it.")]


@meter.command()
def bind(
    file: JobFile,
    spender: Spender,
    book: BookOption,
    ceiling: Annotated[str | None, Option(metavar="AMOUNT", help="Else the job's amount.")] = None,
    expires: Annotated[
        str | None, Option(metavar="WHEN", help="Else an hour before the claim deadline.")
    ] = None,
    calls: Calls = None,
    book_keystore: BookKeystoreOption = None,
    request_key: RequestKey = None,
    json: JsonOption = False,
) -> None:
    """Grant a budget on a job whose lock is final. The job's beneficiary is its meter."""
    from claimbook.bridge.parties.agreements import Agreement
    from claimbook.bridge.parties.times import parse_deadline
    from claimbook.bridge.sending.metering import metering_grant
    from claimbook.bridge.syncing.cursor import Source
    from claimbook.ledger.budgets import state

    job = Agreement.read(file)
    with open_budgets(book, book_keystore) as budgets:
        with budgets.book.reading() as store:
            grantor = state.founded(state.keyring(store)).key
        ask = metering_grant(
            budgets.book,
            Source(job.chain, job.escrow),
            job.id,
            grantor=grantor,
            spender=spender,
            ceiling=ceiling,
            expires=parse_deadline(expires, int(time.time())) if expires else None,
            calls=calls,
            key=request_key,
        )
        say_result(budgets, [budgets.desk.decide(ask).accepted()], json)


@meter.command()
def claim(
    file: JobFile,
    rpc: RpcOption,
    book: BookOption,
    keystore: KeystoreOption = None,
    book_keystore: BookKeystoreOption = None,
    max_fee: MaxFeeOption = MAX_FEE,
    timeout: TimeoutOption = "3m",
    json: JsonOption = False,
) -> None:
    """As beneficiary, close a job's budgets and claim what they committed."""
    from claimbook.bridge.parties.agreements import Agreement
    from claimbook.bridge.sending.metering import claim_metered

    job = Agreement.read(file)
    client = connect(rpc, job.escrow, keystore, timeout, max_fee)
    with open_budgets(book, book_keystore) as budgets:
        report = claim_metered(budgets.book, budgets.desk, client, job)
    say_report(report, {job.id: {"reference": job.reference}}, json)


@mandate.command()
def sign(
    deposit: Annotated[str, Argument(metavar="DEPOSIT", help="Its id, or your reference for it.")],
    ceiling: Ceiling,
    spender: Spender,
    verifier: Annotated[
        list[str], Option(metavar="ADDRESS", help="Who may judge. Repeat it for more than one.")
    ],
    longest_job: Annotated[str, Option(metavar="DURATION", help="With all its windows.")],
    expires: Annotated[str, Option(metavar="WHEN", help="Such as 30d, or 2030-02-01.")],
    book_id: Annotated[str, Option(metavar="HASH", help="From the operator's `mandate book-id`.")],
    rpc: RpcOption,
    escrow: EscrowAddress,
    calls: Calls = None,
    keystore: KeystoreOption = None,
    _json: JsonOption = True,
) -> None:
    """As funder, print a signed mandate for the operator. Name its sender as manager first."""
    from claimbook.bridge.nodes.node import Node
    from claimbook.bridge.parties.escrow import Escrow
    from claimbook.bridge.parties.plans import Plan
    from claimbook.bridge.parties.times import parse_deadline, parse_duration
    from claimbook.bridge.sending.mandates import Mandate

    key, place = load_key(keystore), Escrow(Node(rpc), escrow)
    funds = Plan(place, key.address).find(deposit)
    until, longest = parse_deadline(expires, int(time.time())), parse_duration(longest_job)
    if until <= time.time() or not longest:
        raise BadInput("that mandate would allow no hire: see --expires and --longest-job")
    fields = {
        "book": book_id,
        "chain": place.chain,
        "escrow": place.address,
        "deposit": funds.id,
        "spender": spender,
        "ceiling": int(funds.token.units(ceiling)),
        "expires": until,
        "calls": calls,
        "verifiers": verifier,
        "longest_job": longest,
    }
    signed = Mandate.of(fields, "the mandate").signed(key)
    signed.require_signed(place.node)
    output.say_json(signed.model_dump(mode="json"))


@mandate.command()
def grant(
    file: Annotated[Path, Argument(metavar="FILE", help="What `mandate sign` printed.")],
    rpc: RpcOption,
    book: BookOption,
    book_keystore: BookKeystoreOption = None,
    json: JsonOption = False,
) -> None:
    """Check a mandate against the chain, and grant its budget."""
    from claimbook.bridge.nodes.node import Node
    from claimbook.bridge.parties.documents import read_json
    from claimbook.bridge.sending.mandates import Mandate, hiring_grant

    given = Mandate.of(read_json(file), f"{file} is not a mandate")
    with open_budgets(book, book_keystore) as budgets:
        receipt = budgets.desk.decide(hiring_grant(budgets.book, Node(rpc), given))
        say_result(budgets, [receipt.accepted()], json)


@mandate.command()
def book_id(book: BookOption, json: JsonOption = False) -> None:
    """Print the book's id, which a funder's mandate has to name."""
    from claimbook.ledger.book import Book
    from claimbook.ledger.budgets import state

    with Book.open(book) as opened, opened.reading() as store:
        name = state.founded(state.keyring(store)).book
    if json:
        output.say_json({"book": name})
    else:
        output.say(name)
