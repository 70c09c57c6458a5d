"""Health, readiness and metrics. They stand before the guard, since a balancer calls a node by its address."""

import asyncio
import logging
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import prometheus_client as prometheus
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from afterchat import config
from afterchat.domain.caller import Caller
from afterchat.errors import AfterchatError, Unauthorized
from afterchat.ops import gateway
from afterchat.ops.core import call_metrics
from afterchat.ops.maintenance import readiness
from afterchat.request_limits.throttle import Throttle, network_of

logger = logging.getLogger("afterchat.calls")
_BUCKETS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60)
_FRESH_S = 1
_FACES = ("mcp", "api", "runner", "oauth")


class _Store(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        with gateway.using_store():
            gauges = readiness.gauges()
        return (GaugeMetricFamily(f"afterchat_{name}", *one) for name, one in gauges.items())


class Monitored:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.draining = threading.Event()
        self.registry = ours = prometheus.CollectorRegistry()
        self.threads = ThreadPoolExecutor(2, thread_name_prefix="afterchat-status")
        self.checking: asyncio.Future[Response] | None = None
        self.requests = prometheus.Counter("afterchat_requests", "HTTP requests", ("face", "status"), registry=ours)
        self.calls = prometheus.Counter("afterchat_calls", "Operations", ("operation", "outcome"), registry=ours)
        self.seconds = prometheus.Histogram(
            "afterchat_call_seconds", "Their time", ("operation",), buckets=_BUCKETS_S, registry=ours
        )
        prometheus.ProcessCollector(registry=ours)
        ours.register(_Store())
        call_metrics.watchers.append(self._count)
        self.strangers = Throttle("60 per minute", "requests for metrics without a valid token")

    def _count(self, caller: Caller, operation: str, outcome: str, seconds: float) -> None:
        self.calls.labels(operation, outcome).inc()
        self.seconds.labels(operation).observe(seconds)
        if config.logs_json() and operation != "wait_for_change":
            told = {"actor": caller.actor, "client": caller.client, "outcome": outcome, "ms": round(1000 * seconds, 1)}
            logger.info("call", extra={"fields": {"operation": operation, **told}})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def counting(message: Message) -> None:
            if message["type"] == "http.response.start":
                face = scope["path"].split("/")[:2][-1]
                self.requests.labels(face if face in _FACES else "web", message["status"]).inc()
            await send(message)

        if scope["type"] == "http" and scope["path"] in ("/healthz", "/readyz", "/metrics"):
            await (await self._answer(scope))(scope, receive, send)
        else:
            await self.app(scope, receive, counting)

    async def _answer(self, scope: Scope) -> Response:
        loop = asyncio.get_running_loop()
        if scope["path"] == "/healthz":
            return JSONResponse({"status": "alive"})
        if scope["path"] == "/metrics":
            return await loop.run_in_executor(self.threads, self._metrics, scope)
        if self.draining.is_set():
            return JSONResponse({"status": "stopping"}, 503)
        # Anyone may ask, so all who do within a second share one check.
        if not self.checking:
            self.checking = loop.run_in_executor(self.threads, _readiness)
            self.checking.add_done_callback(lambda _: loop.call_later(_FRESH_S, setattr, self, "checking", None))
        return await asyncio.shield(self.checking)

    def _metrics(self, scope: Scope) -> Response:
        authorization = Headers(scope=scope).get("authorization", "")
        try:
            try:
                holder = gateway.holder_with_bearer(authorization)
                with gateway.using_store():
                    readiness.require_overview(Caller(holder.name, "metrics", is_agent=holder.is_agent))
            except Unauthorized:
                self.strangers.count(network_of((scope.get("client") or [""])[0]))
                raise
            return Response(prometheus.generate_latest(self.registry), media_type=prometheus.CONTENT_TYPE_LATEST)
        except AfterchatError as error:
            return JSONResponse(error.as_json(), error.http_status, error.http_headers)


def _readiness() -> Response:
    try:
        with gateway.using_store():
            readiness.require_ready()
    except AfterchatError as error:
        # The reason names hosts and paths, and a stranger may be asking.
        logging.getLogger(__name__).warning("This node is not ready: %s", error)
        return JSONResponse({"status": "not ready", "detail": "The server's log says why."}, 503)
    return JSONResponse({"status": "ready"})
