"""What a service does of its own accord, each in a thread, and how that is going."""

import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial

from claimbook.bridge.checking.anchors import Anchored, keep_anchoring
from claimbook.bridge.checking.reconcile import reconcile
from claimbook.bridge.nodes.patience import GRACE_SECONDS, in_background
from claimbook.bridge.parties.plans import JOBS
from claimbook.bridge.parties.wallet import Wallet
from claimbook.bridge.sending.review import review
from claimbook.bridge.syncing.follow import Phase
from claimbook.ledger.errors import ClaimbookError, Unavailable
from claimbook.log import log, log_news
from claimbook.service.answers import FollowerStatus, LastVerdict, Status
from claimbook.service.parts import Service

ROUND_SECONDS = 15
"""How often holds' deadlines are applied while nobody asks, and the sender's ether is read."""
RETRY_SECONDS = 60
"""How soon a reconciliation that could not check everything is tried again."""


class Duties:
    """Follows, sends, reconciles, anchors and sweeps, from `start` until `stop`."""

    def __init__(self, service: Service) -> None:
        self.verdict: LastVerdict | None = None
        self.ether: dict[int, int] = {}
        self.anchored: float | None = None
        self._service, self._stop = service, threading.Event()
        self._runs: dict[str, Future[None]] = {}

    def start(self) -> None:
        """Begin them all."""
        service, stop = self._service, self._stop
        duties: dict[str, Callable[[], None]] = {
            "reconciling": self._reconcile,
            "keeping time": self._keep_time,
        }
        for number, follower in enumerate(service.followers, 1):
            duties[f"following escrow {number}"] = partial(follower.run, stop)
        for number, sender in enumerate(service.senders.values(), 1):
            duties[f"sending to escrow {number}"] = partial(sender.run, stop, log_news)
        if service.anchor_every and service.book_key:
            wallet = Wallet(service.bridges[0].node, service.book_key, folder=JOBS)
            schedule = service.book, wallet, service.anchor_every, stop, self._on_anchor
            duties["anchoring"] = partial(keep_anchoring, *schedule)
        for name, duty in duties.items():
            self._runs[name] = in_background(duty)
            self._runs[name].add_done_callback(partial(_on_end, name))

    def stop(self) -> None:
        """Let the work in hand end, for a while. A commit that is cut off leaves no trace."""
        self._stop.set()
        wait(self._runs.values(), timeout=GRACE_SECONDS)

    def dead(self) -> list[str]:
        """The duties that have ended, though nobody stopped them."""
        return [f"{name} has stopped" for name, run in self._runs.items() if run.done()]

    def unready(self) -> list[str]:
        """Why this copy's answers may be out of date. Anyone may read it, so it names nothing."""
        reasons = self.dead()
        for status in (follower.status for follower in self._service.followers):
            if status.phase is not Phase.CAUGHT_UP:
                reasons.append(f"the sync is {status.phase}")
            elif status.finalized_age > self._service.stale_after:
                reasons.append("the finalized block is stale")
        if self.verdict and self.verdict.verdict == "broken":
            reasons.append("the last reconciliation found the book broken")
        try:
            self._service.book.head()
        except ClaimbookError:
            reasons.append("the book is out of reach")
        return list(dict.fromkeys(reasons))

    def oldest_open(self) -> int | None:
        """Since when the oldest item has been up for review."""
        page = review(self._service.book, time.time(), limit=1)
        return page.items[0].since if page.items else None

    def status(self) -> Status:
        """All of it, for an operator."""
        reasons, followers = self.unready(), self._service.followers
        return Status(
            ready=not reasons,
            reasons=reasons,
            escrows=[FollowerStatus(**follower.status.as_json()) for follower in followers],
            reconciliation=self.verdict,
            oldest_open=self.oldest_open(),
            sender_wei=self.ether,
            sender_trouble=[s.trouble for s in self._service.senders.values() if s.trouble],
        )

    def _reconcile(self) -> None:
        service, pause = self._service, 0.1
        while not self._stop.wait(pause):
            if any(follower.status.phase is Phase.SYNCING for follower in service.followers):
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
            with suppress(ClaimbookError):
                self.ether = {s.chain: sender.ether() for s, sender in service.senders.items()}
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
