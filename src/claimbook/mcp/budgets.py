"""The tools for a budget's spender. None dispatches or closes a hold: that is for its meter."""

from claimbook.bridge.parties.money import Token
from claimbook.bridge.parties.times import format_time, parse_duration
from claimbook.bridge.reads.shapes import Page
from claimbook.ledger.amounts import format_amount
from claimbook.ledger.budgets.requests import SENDER, Ask, Reserve
from claimbook.mcp.jobs import PAGE
from claimbook.mcp.shapes import Budget, BudgetForm, Hold, PageForm, ReserveForm
from claimbook.service.answers import BudgetView, HoldView
from claimbook.service.client import Remote

_AMOUNTS = (
    *("ceiling", "available", "shared", "withheld", "deficit"),
    *("committed", "retained", "outstanding"),
)


def list_budgets(service: Remote, form: PageForm) -> Page[Budget]:
    """List the budgets that you spend, meter or granted, with what each has available."""
    page = service.get("/api/budgets", Page[BudgetView], after=form.after, limit=PAGE)
    return Page[Budget](items=list(map(_shown, page.items)), next=page.next)


def show_budget(service: Remote, form: BudgetForm) -> Budget:
    """Read one budget."""
    return _shown(service.budget(form.budget))


def reserve(service: Remote, caller: str, form: ReserveForm) -> Hold:
    """Set the worst-case cost of one call aside, before the call. The budget's meter then makes the
    call, reports its cost and releases the rest. You cannot close the hold yourself."""
    asset = service.budget(form.budget).asset
    units = Token.of(asset).units(form.amount)
    request = Reserve(form.budget, f"{units:d}", parse_duration(form.within))
    receipt = service.decide(Ask(caller, request, form.request_key)).accepted()
    hold = service.get(f"/api/holds/{receipt.position}", HoldView)  # a retry may find it ended
    return Hold(
        id=hold.id,
        state=hold.state,
        amount=format_amount(hold.amount, asset.decimals),
        deadline=format_time(hold.deadline),
        receipt=receipt.to_json(),
    )


def _shown(view: BudgetView) -> Budget:
    return Budget.model_validate(
        dict(view)
        | {name: format_amount(getattr(view, name), view.asset.decimals) for name in _AMOUNTS}
        | {
            "for_hiring": view.meter == SENDER,
            "token": view.asset.token,
            "expires": format_time(view.expires),
            "untrusted": {"symbol": view.asset.symbol},
        }
    )
