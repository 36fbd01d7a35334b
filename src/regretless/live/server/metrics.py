"""Prometheus metrics: this server's requests and commits, and the store's experiments."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

import prometheus_client as prometheus
import sqlalchemy as sa
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from regretless.errors import StoreError
from regretless.live.store.schema import heads
from regretless.live.store.store import Store

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_COUNTS = {
    "decisions": "Decisions logged, by all servers.",
    "rewards": "Rewards stored, by all servers.",
    "late": "Rewards that came after the wait.",
}


class Metrics:
    def __init__(self, store: Store) -> None:
        self._store, self.registry = store, prometheus.CollectorRegistry(auto_describe=False)
        self.registry.register(self)
        prometheus.ProcessCollector(registry=self.registry)
        self.waiting = prometheus.Gauge(
            "regretless_requests_in_flight", "Requests not yet answered.", registry=self.registry
        )
        self.group_size = prometheus.Histogram(
            "regretless_commit_size",
            "Decisions and rewards in one commit.",
            buckets=[4**power for power in range(8)],
            registry=self.registry,
        )
        seconds = prometheus.Histogram(
            "regretless_request_seconds",
            "Time to answer. Requests that were refused before any route have a blank one.",
            ["route", "status"],
            buckets=_SECONDS,
            registry=self.registry,
        )
        self._seconds_of = cache(seconds.labels)

    def count(self, route: str, status: int, seconds: float) -> None:
        self._seconds_of(route, status).observe(seconds)

    def collect(self) -> Iterator[Metric]:
        rows = None
        with suppress(StoreError), self._store.begin(write=False) as connection:
            rows = connection.execute(sa.select(heads)).mappings().all()
        yield GaugeMetricFamily("regretless_store_up", "Whether it can be read.", rows is not None)
        for key, meaning in _COUNTS.items():
            name = "late_rewards" if key == "late" else key
            family = CounterMetricFamily(f"regretless_{name}", meaning, labels=["experiment"])
            for row in rows or ():
                family.add_metric([row["name"]], row[key])
            yield family
