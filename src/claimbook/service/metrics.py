"""What Prometheus scrapes. No label names a party, a deposit or a node."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from claimbook.bridge.syncing.follow import Phase
from claimbook.ledger.errors import ClaimbookError
from claimbook.ledger.findings import Verdict
from claimbook.service.duties import Duties
from claimbook.service.parts import Service

_BUCKETS = 0.005, 0.02, 0.1, 0.5, 2, 10


class Metrics(Collector):
    """One copy's metrics."""

    def __init__(self, service: Service, duties: Duties) -> None:
        self._service, self._duties = service, duties
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        requests = Histogram(
            *("claimbook_request_seconds", "How long answers took.", ("route", "status")),
            buckets=_BUCKETS,
            registry=self._registry,
        )
        self._requests = cache(requests.labels)

    def observe(self, route: str, status: int, seconds: float) -> None:
        """Count one answer."""
        self._requests(route, status).observe(seconds)

    def text(self) -> bytes:
        """All of them, in the exposition format."""
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        duties, now = self._duties, time.time()
        yield _gauge("ready", "Whether /ready says yes.", not duties.unready())
        yield from self._escrows()
        last = duties.verdict
        verdicts = _gauge("verdict", "The last reconciliation's verdict.", None, "verdict")
        for verdict in Verdict:
            verdicts.add_metric([verdict], last is not None and last.verdict == verdict)
        yield verdicts
        yield _gauge(
            "verdict_age_seconds", "Since that verdict.", now - last.time if last else None
        )
        anchored = duties.anchored and now - duties.anchored
        yield _gauge("anchor_age_seconds", "Since this copy last anchored.", anchored)
        with suppress(ClaimbookError):  # `ready` shows it
            age = max(0, now - (duties.oldest_open() or now))
            yield _gauge("oldest_open_seconds", "The age of the oldest item for review.", age)
        ether = _gauge("sender_ether", "What the sender has for gas.", None, "chain")
        for chain, wei in duties.ether.items():
            ether.add_metric([str(chain)], wei / 10**18)
        yield ether
        troubled = any(sender.trouble for sender in self._service.senders.values())
        yield _gauge("sender_failing", "Whether the sender's last round failed.", troubled)

    def _escrows(self) -> Iterator[Metric]:
        names = "chain", "escrow"
        events = _gauge("events", "The escrow's events in the book.", None, *names)
        lag = _gauge("lag_events", "Its events that the book lacks, final or not.", None, *names)
        age = _gauge("finalized_age_seconds", "Since the last block booked whole.", None, *names)
        phases = _gauge("phase", "What its follower is doing.", None, *names, "phase")
        for status in self._service.statuses:
            labels = [str(status.source.chain), status.source.address]
            events.add_metric(labels, status.sequence)
            lag.add_metric(labels, status.lag)
            age.add_metric(labels, status.finalized_age)
            for phase in Phase:
                phases.add_metric([*labels, phase], status.phase is phase)
        errors = CounterMetricFamily(
            "claimbook_node_errors",
            "Requests that failed or were answered wrongly.",
            labels=["chain"],
        )
        for chain, node in self._service.nodes.items():
            errors.add_metric([str(chain)], node.errors)
        yield from (events, lag, age, phases, errors)


def _gauge(name: str, meaning: str, value: float | None, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"claimbook_{name}", meaning, value, labels or None)
