"""Three calls against one budget: one is answered, one is lost, and one is never made."""

from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal

from claimbook.budgets import Budgets
from claimbook.demo.stage import DECIMALS, Stage
from claimbook.ledger.assets import Asset

AT_MOST = "0.80"


def tell(stage: Stage) -> Iterator[str]:
    """Play it, and say what happens as it does."""
    asset = Asset(stage.node.chain_id, stage.token)
    with Budgets(stage.book, stage.key) as budgets:
        grant = budgets.grant(
            asset, "5", spender=stage.agent.address, meter="gateway", expires="30d"
        )
        meter = budgets.meter(grant.position)
        ceiling = meter.token.show(budgets.show(meter.budget).ceiling)
        yield f"The agent gets a budget of {ceiling}. Its meter makes three holds of {AT_MOST}."

        with meter.call(AT_MOST) as answered:
            answered.cost("0.21")
        outcome = answered.receipts[-1].outcome
        yield (
            f"The first is answered: {_cents(outcome.committed)} is committed,"
            f" and {_cents(outcome.released)} released."
        )

        with suppress(TimeoutError), meter.call(AT_MOST) as lost:
            raise TimeoutError
        retained = _cents(budgets.show(meter.budget).retained)
        yield f"The second's reply is lost. It may have cost money, so {retained} is retained."

        with suppress(PermissionError), meter.hold(AT_MOST) as refused:
            raise PermissionError
        released = _cents(refused.receipts[-1].outcome.released)
        yield f"The third is refused before dispatch, so {released} is released."

        totals = budgets.show(meter.budget)
    whole, *parts = (
        f"{name} {_cents(getattr(totals, name))}"
        for name in ("reserved", "committed", "released", "retained", "outstanding")
    )
    yield f"  {whole} = {' + '.join(parts)}"
    kept = answered.receipts + lost.receipts + refused.receipts
    stage.receipts.write_text("".join(f"{each.to_json()}\n" for each in kept), encoding="utf-8")


def _cents(units: int | str) -> str:
    return f"{Decimal(units).scaleb(-DECIMALS):.2f}"
