"""A client of the two copies: it repeats a request until one answers, and keeps its receipts."""

import itertools
import time
from random import Random
from typing import Any

import msgspec
import urllib3

from campaigns.scene import Scene
from claimbook import Receipt
from claimbook.ledger.budgets.requests import Request

PATIENCE_SECONDS = 4
REPEATS = 0.1
"""The share of answered requests that are made again, to see that the answer stands."""


class Over(Exception):
    """The run has ended."""


class Rebuffed(Exception):
    """The service refused with no receipt, as it may when the chain is not as a client thought."""


class Caller:
    """One party."""

    def __init__(self, scene: Scene, name: str, random: Random) -> None:
        self._scene, self._name, self._random = scene, name, random
        self._keys = map(f"{random.getrandbits(64):x}-{{}}".format, itertools.count())
        self._pool = urllib3.PoolManager(maxsize=3, retries=False, timeout=PATIENCE_SECONDS)

    def new_key(self) -> str:
        """A name that no other request has."""
        return next(self._keys)

    def decide(self, request: Request, key: str | None = None) -> Receipt:
        """The receipt for a request about a hold or a budget, accepted or refused."""
        about_hold = hasattr(request, "hold") or hasattr(request, "amount")
        path, key = "/api/holds" if about_hold else "/api/budgets", key or self.new_key()
        receipt = self.receipt(path, msgspec.to_builtins(request), key)
        if receipt.outcome.refused != "conflict" and self._random.random() < REPEATS:
            again = self.receipt(path, msgspec.to_builtins(request), key)
            if (again.position, again.hash) != (receipt.position, receipt.hash):
                self._scene.notes.findings.append(
                    f"one request was decided twice: at {receipt.position} and {again.position}"
                )
        return receipt

    def receipt(self, path: str, body: object, key: str | None = None) -> Receipt:
        """Post to a route that answers with a receipt, and keep that."""
        answer = self.post(path, body, key)
        receipt = msgspec.convert(answer.get("receipt", answer), Receipt)
        self._scene.notes.receipts.append(receipt)
        return receipt

    def post(self, path: str, body: object, key: str | None = None) -> Any:
        """The first real answer of either copy: what was asked for, or a recorded refusal."""
        bearer = self._scene.bearers[self._name]
        headers = {"Authorization": f"Bearer {bearer}", "Idempotency-Key": key or self.new_key()}
        while not self._scene.over.is_set():
            url = self._random.choice(self._scene.copies).url + path
            try:
                reply = self._pool.request("POST", url, json=body, headers=headers)
            except urllib3.exceptions.HTTPError:
                reply = None
            if reply is None or reply.status in (429, 503):
                time.sleep(0.05)
            elif reply.status == 200 or b'"receipt"' in reply.data:
                return reply.json()
            elif reply.status in (404, 409):
                raise Rebuffed(f"{path}: {reply.json()['detail']}")
            else:
                raise AssertionError(f"{path} answered {reply.status}: {reply.data[:300]!r}")
        raise Over
