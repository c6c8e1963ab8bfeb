"""The clients off the chain: meters that contend for tight budgets, and the steward of those."""

import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

from campaigns.callers import Caller
from campaigns.scene import ADDRESSES, FOR_EVER, Scene
from claimbook.ledger import assets
from claimbook.ledger.budgets.requests import (
    Close,
    Dispatch,
    Grant,
    Narrow,
    Reconcile,
    Reserve,
    Retain,
    Reverse,
    Revoke,
    Share,
)

SPENDER = ADDRESSES["agent-1"]
HOLD_SECONDS = 600


class Spenders:
    """One tree of budgets. All its meters reserve from the same child, which holds a few calls."""

    def __init__(self, scene: Scene, random: Random) -> None:
        self._scene, self._random = scene, random
        self._operator = Caller(scene, "operator-1", random)
        with scene.book.reading() as store:
            [asset] = assets.registry(store)
        grant = Grant(
            asset, str(10**15), SPENDER, ADDRESSES["gateway"], int(time.time()) + FOR_EVER
        )
        self._root = self._operator.decide(grant).accepted().position
        self._tight = self._share(300)

    def meter(self, caller: Caller, random: Random) -> None:
        """Make one call, which may be given up, abandoned, unclear or dearer than its hold."""
        time.sleep(random.uniform(0, 0.05))
        amount = random.randint(20, 120)
        reserved = caller.decide(Reserve(self._tight, str(amount), HOLD_SECONDS))
        hold, fate = reserved.position, random.random()
        if reserved.outcome.refused or fate < 0.05:
            return
        if fate < 0.3 or caller.decide(Dispatch(hold)).outcome.refused:
            caller.decide(Reverse(hold))
            return
        if fate < 0.4:
            caller.decide(Retain(hold))
        if fate < 0.95:
            caller.decide(Reconcile(hold, str(random.choice([0, 1, amount // 3, amount + 5]))))

    def steward(self, caller: Caller, random: Random) -> None:
        """Replace the tight budget, and narrow and revoke the old one under its meters."""
        time.sleep(random.uniform(0.3, 0.8))
        caller.decide(Narrow(self._tight, ceiling=str(random.randint(100, 300))))
        old, self._tight = self._tight, self._share(300)
        caller.decide(Revoke(old))

    def race(self, caller: Caller, random: Random) -> None:
        """Give up a hold of 60 in a budget of 100, while two more of 60 are being asked for."""
        reserve = Reserve(self._share(100), "60", HOLD_SECONDS)
        requests = Reverse(caller.decide(reserve).position), reserve, reserve
        with ThreadPoolExecutor(len(requests)) as pool:
            list(pool.map(caller.decide, requests))
        time.sleep(random.uniform(0, 0.1))

    def blunder(self, caller: Caller, random: Random) -> None:
        """As the meter, ask for each thing that the rules refuse."""
        operator, root, budget = self._operator, self._root, self._share(100, calls=1)
        caller.decide(Reserve(budget, "101", HOLD_SECONDS))
        hold = caller.decide(Reserve(budget, "60", FOR_EVER), key := caller.new_key()).position
        caller.decide(Reserve(budget, "61", FOR_EVER), key)
        caller.decide(Reserve(budget, "1", HOLD_SECONDS))
        caller.decide(Retain(hold))
        operator.decide(Dispatch(hold))
        for step in (Dispatch(hold), Retain(hold), Reconcile(hold, "107")):
            caller.decide(step)
            caller.decide(step)
        caller.decide(Reserve(budget, "1", HOLD_SECONDS))
        operator.decide(Narrow(budget, ceiling="101"))
        operator.decide(Share(root, "1", ADDRESSES["gateway"]))
        operator.decide(Share(root, "1", SPENDER, expires=1))
        operator.decide(Close(root))
        operator.decide(Revoke(budget))
        caller.decide(Reserve(budget, "1", HOLD_SECONDS))
        time.sleep(random.uniform(1, 3))

    def _share(self, ceiling: int, calls: int | None = None) -> int:
        share = Share(self._root, str(ceiling), SPENDER, calls=calls)
        return self._operator.decide(share).accepted().position
