"""The API's client. It is also a `Courier`, and a desk for a `Meter`."""

import asyncio
import threading
import time
from collections.abc import Iterator
from typing import Any, TypeVar, cast
from urllib.parse import urlencode

import msgspec
import urllib3
from pydantic import BaseModel, ValidationError

from claimbook.bridge.abi import checksummed
from claimbook.bridge.nodes.transport import CONNECTIONS, one_line
from claimbook.bridge.parties.agreements import Agreement
from claimbook.bridge.parties.calls import Call
from claimbook.bridge.parties.escrow import ID
from claimbook.bridge.parties.keys import Key
from claimbook.bridge.parties.money import Token
from claimbook.bridge.parties.wallet import TIMEOUT, Unknown
from claimbook.bridge.reads.cut import Missing
from claimbook.bridge.reads.shapes import AllocationView, DepositView, Page
from claimbook.bridge.sending.operations import Stage
from claimbook.ledger.budgets.decisions import Denied
from claimbook.ledger.budgets.receipts import Receipt
from claimbook.ledger.budgets.requests import Ask, Reserve, Step
from claimbook.ledger.errors import BadInput, ClaimbookError, Refused, Unavailable
from claimbook.meter import Meter
from claimbook.service import answers, forms

TOKEN_VARIABLE = "CLAIMBOOK_ACCESS_TOKEN"
ANSWER_SECONDS = 60

_Model = TypeVar("_Model", bound=BaseModel)


class _Problem(msgspec.Struct):
    detail: str
    receipt: Receipt | None = None


class Remote:
    """A service, for one caller: a token, or else a key that signs in. Threads may share it.

    Problems are raised as `BadInput`, `Refused` (or `Denied`, or `Missing`) and `Unavailable`.
    """

    def __init__(
        self,
        url: str,
        *,
        token: str | None = None,
        key: Key | None = None,
        timeout: float = TIMEOUT,
    ) -> None:
        """`timeout` is how long `deliver` waits for a call to be mined."""
        try:
            parts = urllib3.util.parse_url(url.strip())
        except ValueError:
            parts = urllib3.util.Url()
        if parts.scheme not in ("http", "https") or not parts.host or parts.request_uri != "/":
            raise BadInput("a service's URL must look like http://HOST or https://HOST")
        if token and not (token.isascii() and token.isprintable()):
            raise BadInput("that is not an access token")
        usual = ":443" if parts.scheme == "https" else ":80"
        self.url = f"{parts.scheme}://{str(parts.netloc).removesuffix(usual)}"
        self._token, self._key, self._timeout = token, None if token else key, timeout
        self._signing_in = threading.Lock()
        self._pool = urllib3.connection_from_url(
            self.url, maxsize=CONNECTIONS, retries=False, timeout=ANSWER_SECONDS
        )

    def about(self) -> answers.About:
        """What the service is, and what it can do."""
        return self.get("/api/about", answers.About)

    def identity(self) -> answers.Identity:
        """Who the caller is."""
        return self.get("/api/session", answers.Identity)

    def work(self, address: str | None = None) -> Iterator[AllocationView]:
        """What awaits the caller, or for an operator any address, by deadline."""
        return self.each("/api/work", AllocationView, address=address)

    def deposit(self, deposit: str) -> DepositView:
        """One deposit."""
        return self.get(f"/api/deposits/{_id(deposit)}", DepositView)

    def allocation(self, allocation: str) -> AllocationView:
        """One allocation."""
        return self.get(f"/api/allocations/{_id(allocation)}", AllocationView)

    def agreement(self, allocation: str) -> Agreement:
        """An allocation's job file, if the service keeps it."""
        job = self.get(f"/api/allocations/{_id(allocation)}/agreement", Agreement)
        if job.id != allocation.lower():
            raise Unavailable(f"{self.url} gave another allocation's job file")
        return job

    def keep_agreement(self, job: Agreement) -> None:
        """Have the service keep the job file of a lock, for its parties."""
        self.send("PUT", f"/api/allocations/{job.id}/agreement", job, answers.Done)

    def keep_result(self, allocation: str, result: forms.ResultForm) -> None:
        """As beneficiary, say where the work is."""
        self.send("PUT", f"/api/allocations/{_id(allocation)}/result", result, answers.Done)

    def budgets(self) -> Iterator[answers.BudgetView]:
        """The budgets that the caller spends, meters or granted."""
        return self.each("/api/budgets", answers.BudgetView)

    def budget(self, budget: int) -> answers.BudgetView:
        """One budget."""
        return self.get(f"/api/budgets/{budget:d}", answers.BudgetView)

    def meter(self, budget: int) -> Meter:
        """The meter of a budget, which the caller must be."""
        found = self.budget(budget)
        token = Token.of(found.asset)
        return Meter(self, budget, found.meter, token)

    def decide(self, ask: Ask) -> Receipt:
        """The receipt for a request, accepted or refused. The actor is the caller, always."""
        path = "/api/holds" if isinstance(ask.request, Reserve | Step) else "/api/budgets"
        try:
            return Receipt.from_json(
                self._ask("POST", path, msgspec.json.encode(ask.request), ask.key)
            )
        except Denied as denial:
            return cast("Receipt", denial.decision)

    async def decide_async(self, ask: Ask) -> Receipt:
        """As `decide`, without blocking the event loop."""
        return await asyncio.to_thread(self.decide, ask)

    def hire(self, budget: int, offer: forms.OfferForm, key: str | None = None) -> answers.Hire:
        """Lock a job out of a hiring budget. The same offer again is the same hire."""
        return self.send("POST", f"/api/budgets/{budget:d}/hires", offer, answers.Hire, key)

    def relay(self, call: Call) -> answers.OperationView:
        """Have the service send a signed step. Relaying it again gives the same operation."""
        return self.send("POST", "/api/relay", {"call": call.to_json()}, answers.OperationView)

    def deliver(self, call: Call) -> str:
        """As a `Courier`: relay a call, and wait until it is mined."""
        started, operation = time.monotonic(), self.relay(call)
        while not operation.transaction:
            if operation.state is Stage.VOID:
                raise Refused(f"operation {operation.id} was not executed, and never can be")
            if (waited := time.monotonic() - started) > self._timeout:
                raise Unknown(f"operation {operation.id} is not mined after {self._timeout:g} s")
            time.sleep(min(max(waited / 4, 0.05), 2))
            try:
                operation = self.relay(call)
            except Unavailable:
                continue  # it is stored, so it goes on without us
        return operation.transaction

    def get(self, path: str, into: type[_Model], **query: object) -> _Model:
        """Any route that reads."""
        given = urlencode({name: value for name, value in query.items() if value is not None})
        return self._read(self._ask("GET", f"{path}?{given}" if given else path), into)

    def each(self, path: str, item: type[_Model], **query: object) -> Iterator[_Model]:
        """Any list, page after page."""
        after = None
        while True:
            page = self.get(path, Page[item], after=after, **query)  # type: ignore[valid-type]
            yield from page.items
            if (after := page.next) is None:
                return

    def send(
        self, method: str, path: str, body: Any, into: type[_Model], key: str | None = None
    ) -> _Model:
        """Any route that writes, with an Idempotency-Key if there is one."""
        plain = body.model_dump(mode="json") if isinstance(body, BaseModel) else body
        return self._read(self._ask(method, path, msgspec.json.encode(plain), key), into)

    def _ask(
        self, method: str, path: str, body: bytes | None = None, key: str | None = None
    ) -> bytes:
        if key is not None and not (key.isascii() and key.isprintable() and key == key.strip()):
            raise BadInput("over HTTP, a request key is printable ASCII with no space at its ends")
        token = self._token
        status, answer = self._exchange(method, path, body, token, key)
        if status == 401 and self._key:
            status, answer = self._exchange(
                method, path, body, self._sign_in(self._key, token), key
            )
        if status != 200:
            raise self._error(status, answer)
        return answer

    def _sign_in(self, key: Key, stale: str | None) -> str | None:
        with self._signing_in:
            if self._token == stale:
                asked = {"address": key.address}
                message = self._open("/api/challenges", asked, answers.Challenge).message
                # Or a service could have us sign in to another one, or sign anything at all.
                start = f"{self.url} wants you to sign in with your Ethereum account:\n"
                if not message.startswith(f"{start}{checksummed(key.address)}\n"):
                    raise Refused(f"the challenge is not for {self.url}: use its public URL")
                signed = {"message": message, "signature": key.signer.sign(message)}
                self._token = self._open("/api/session", signed, answers.Session).token
            return self._token

    def _open(self, path: str, body: object, into: type[_Model]) -> _Model:
        status, answer = self._exchange("POST", path, msgspec.json.encode(body), None, None)
        if status != 200:
            raise self._error(status, answer)
        return self._read(answer, into)

    def _exchange(
        self, method: str, path: str, body: bytes | None, token: str | None, key: str | None
    ) -> tuple[int, bytes]:
        headers = {"Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        headers |= {"Idempotency-Key": key} if key else {}
        try:
            response = self._pool.urlopen(method, path, body, headers, redirect=False)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            cause = getattr(error.__cause__, "strerror", None) or type(error).__name__
            raise Unavailable(f"cannot reach {self.url}: {cause}") from None
        return response.status, response.data

    def _read(self, answer: bytes, into: type[_Model]) -> _Model:
        try:
            return into.model_validate_json(answer)
        except ValidationError:
            raise Unavailable(f"{self.url} does not answer as a Claimbook service does") from None

    def _error(self, status: int, answer: bytes) -> ClaimbookError:
        try:
            problem = msgspec.json.decode(answer, type=_Problem)
        except (msgspec.DecodeError, UnicodeError):
            return Unavailable(f"{self.url} answered HTTP {status}, and not as Claimbook does")
        text = one_line(problem.detail)
        if problem.receipt:
            return Denied(problem.receipt)
        if status == 404:
            return Missing(text.removeprefix("there is no such "))
        if status in (401, 403, 409):
            return Refused(text)
        return Unavailable(text) if status == 429 or status >= 500 else BadInput(text)


def _id(given: str) -> str:
    if not ID.fullmatch(given):
        raise BadInput("an id is 0x and 64 hex digits")
    return given.lower()
