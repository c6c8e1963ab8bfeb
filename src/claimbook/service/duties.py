"""What a service does of its own accord, each in a thread, and how that is going."""

import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial

from claimbook.bridge.checking.anchors import Anchored, keep_anchoring, logs
from claimbook.bridge.checking.reconcile import reconcile
from claimbook.bridge.nodes.patience import GRACE_SECONDS, in_background
from claimbook.bridge.parties.keys import Key
from claimbook.bridge.parties.plans import JOBS
from claimbook.bridge.parties.wallet import Wallet
from claimbook.bridge.sending.review import review
from claimbook.bridge.statements.folios import keep_carrying
from claimbook.bridge.syncing.chains import latecomers, left_out
from claimbook.bridge.syncing.follow import Phase
from claimbook.ledger.errors import ClaimbookError, Unavailable
from claimbook.log import log, log_news
from claimbook.service import keeping
from claimbook.service.answers import FollowerStatus, LastVerdict, Status
from claimbook.service.parts import Followed, Service

ROUND_SECONDS = 15
"""How often holds' deadlines are applied unasked, the sender's ether is read, and drafts purged."""
RETRY_SECONDS = 60
"""How soon a reconciliation that could not check everything is tried again."""


class Duties:
    """Follows, sends, reconciles, anchors and sweeps, from `start` until `stop`."""

    def __init__(self, service: Service) -> None:
        self.verdict: LastVerdict | None = None
        self.ether: dict[int, int] = {}
        self.anchored: float | None = None
        self._service, self._stop = service, threading.Event()
        self._runs: list[tuple[str, Future[None]]] = []
        self._sorted = not service.unsorted
        """Whether every node has said which chain it serves."""

    def start(self) -> None:
        """Begin them all."""
        service = self._service
        for followed in service.followed.values():
            self._attend(followed)
        self._begin("reconciling", self._reconcile)
        self._begin("keeping time", self._keep_time)
        carrying = partial(keep_carrying, service.book, self._stop, self._syncing)
        self._begin("carrying forward", carrying)
        if service.unsorted:
            self._begin("awaiting nodes", self._await_nodes)
        if service.anchor_every and service.book_key:
            self._begin("anchoring", partial(self._anchor, service.book_key, service.anchor_every))

    def stop(self) -> None:
        """Let the work in hand end, for a while. A commit that is cut off leaves no trace."""
        self._stop.set()
        wait([run for _, run in self._runs], timeout=GRACE_SECONDS)

    def dead(self) -> list[str]:
        """The duties that have ended, though nobody stopped them."""
        return [f"{name} has stopped" for name, run in self._runs if run.done()]

    def unready(self) -> list[str]:
        """Why this copy's answers may be out of date. Anyone may read it, so it names nothing."""
        reasons = self.dead()
        for status in self._service.statuses:
            if status.phase is not Phase.CAUGHT_UP:
                reasons.append(f"the sync is {status.phase}")
            elif status.finalized_age > self._service.stale_after:
                reasons.append("the finalized block is stale")
        if self.verdict and self.verdict.verdict == "broken":
            reasons.append("the last reconciliation found the book broken")
        try:
            self._service.book.head()
            if self._lacks_a_chain():
                reasons.append("a chain's node has not answered since the start")
        except ClaimbookError:
            reasons.append("the book is out of reach")
        return list(dict.fromkeys(reasons))

    def oldest_open(self) -> int | None:
        """Since when the oldest item has been up for review."""
        page = review(self._service.book, time.time(), limit=1)
        return page.items[0].since if page.items else None

    def status(self) -> Status:
        """All of it, for an operator."""
        reasons = self.unready()
        return Status(
            ready=not reasons,
            reasons=reasons,
            escrows=[FollowerStatus(**each.as_json()) for each in self._service.statuses],
            reconciliation=self.verdict,
            oldest_open=self.oldest_open(),
            sender_wei=self.ether,
            sender_trouble=[s.trouble for s in self._service.senders.values() if s.trouble],
        )

    def _begin(self, name: str, duty: Callable[[], None]) -> None:
        run = in_background(duty)
        run.add_done_callback(partial(_on_end, name))
        self._runs.append((name, run))

    def _attend(self, followed: Followed) -> None:
        number = list(self._service.followed).index(followed.bridge.source) + 1
        self._begin(f"following escrow {number}", partial(followed.follower.run, self._stop))
        if sender := followed.sender:
            self._begin(f"sending to escrow {number}", partial(sender.run, self._stop, log_news))

    def _await_nodes(self) -> None:
        service, stop = self._service, self._stop
        while not stop.is_set():
            with suppress(Unavailable):  # it fell silent again before it was taken up
                for bridge in latecomers(service.unsorted, service.bridges, stop):
                    self._attend(service.follow(bridge))
                self._sorted = True
                stop.wait()  # a duty that ends is taken for dead

    def _lacks_a_chain(self) -> bool:
        """A silent node may be only a spare, and a book with a past can tell."""
        service = self._service
        if self._sorted:
            return False
        return service.began_empty or bool(left_out(service.book, service.bridges))

    def _anchor(self, key: Key, seconds: float) -> None:
        service = self._service
        with service.book.reading() as store:
            chains = [used.chain for used in reversed(logs(store))]
        while chains and not self._sorted and chains[0] not in service.nodes:
            if self._stop.wait(1):
                return
        nodes = service.nodes
        node = next((nodes[each] for each in chains if each in nodes), service.bridges[0].node)
        wallet = Wallet(node, key, folder=JOBS, max_fee=service.max_fee)
        keep_anchoring(service.book, wallet, seconds, self._stop, self._on_anchor)

    def _syncing(self) -> bool:
        return any(each.phase is Phase.SYNCING for each in self._service.statuses)

    def _reconcile(self) -> None:
        service, pause = self._service, 0.1
        while not self._stop.wait(pause):
            if self._syncing():
                pause = 0.1  # it would only slow the sync, and check a part
                continue
            self.verdict = verdict = self._reconciled()
            level = "info" if verdict.verdict == "ok" else "error"
            log(level, "reconciled", **verdict.model_dump(exclude={"time"}))
            pause = service.reconcile_every
            if verdict.verdict == "unchecked":
                pause = min(pause, RETRY_SECONDS)

    def _reconciled(self) -> LastVerdict:
        service, before = self._service, self.verdict
        try:
            done = reconcile(service.book, list(service.nodes.values()), tokens=service.tokens)
        except ClaimbookError as error:
            verdict = "unchecked" if isinstance(error, Unavailable) else "broken"
            position, findings = 0, [str(error)]
        else:
            obstacles = [each.result for each in done.checks if each.result.startswith("unchecked")]
            verdict, position = done.verdict.value, done.head.position
            findings = [*map(str, done.findings[:100]), *obstacles]
        if before and (before.verdict, verdict) == ("broken", "unchecked"):
            return before  # a node that goes away mends nothing
        fields = {"verdict": verdict, "position": position, "findings": findings}
        return LastVerdict.model_validate(fields | {"time": int(time.time())})

    def _keep_time(self) -> None:
        service = self._service
        while not self._stop.is_set():
            with suppress(ClaimbookError):  # readiness shows it
                if service.book_key:
                    service.budgets.sweep()
            for source, sender in service.senders.items():
                with suppress(ClaimbookError):  # one chain's node does not hide another's ether
                    self.ether = self.ether | {source.chain: sender.ether()}
            with suppress(ClaimbookError):
                for source in service.followed:
                    while not self._stop.is_set() and keeping.purge_drafts(service.book, source):
                        pass
            self._stop.wait(ROUND_SECONDS)

    def _on_anchor(self, news: Anchored | ClaimbookError) -> None:
        if isinstance(news, Anchored):
            self.anchored = time.time()
            log("info", "anchored", position=news.head.position, transaction=news.transaction)
        else:
            log("error", "anchor", error=str(news))


def _on_end(name: str, run: "Future[None]") -> None:
    if error := run.exception():
        cause = (
            str(error) if isinstance(error, ClaimbookError) else traceback.format_exception(error)
        )
        log("error", "stopped", duty=name, error=cause)
