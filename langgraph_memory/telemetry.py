"""Spans and metrics, through the OpenTelemetry API. They hold no text of a memory or a query.

Nothing is recorded until the program installs an OpenTelemetry SDK.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from opentelemetry import metrics, trace

from langgraph_memory.types import Hit

NAME = "langgraph_memory"

_tracer = trace.get_tracer(NAME)
_duration = metrics.get_meter(NAME).create_histogram(
    f"{NAME}.operation.duration",
    unit="s",
    description="How long each operation took",
    explicit_bucket_boundaries_advisory=[0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 30],
)


@contextmanager
def operation(name: str, **counts: int) -> Iterator[None]:
    """Trace and time a block, or a function that this decorates."""
    labels, start = {"operation": name}, time.perf_counter()
    # An error's message may quote the user's text, so only its class is recorded.
    with _tracer.start_as_current_span(
        f"{NAME}.{name}",
        attributes={f"{NAME}.{key}": count for key, count in counts.items()},
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        try:
            yield
        except Exception as error:
            labels["error.type"] = type(error).__name__
            span.set_attribute("error.type", labels["error.type"])
            span.set_status(trace.StatusCode.ERROR)
            raise
        finally:
            _duration.record(time.perf_counter() - start, labels)


def note_hits(hits: Iterable[Hit], event: str = "hit") -> None:
    """Add an event to the current span for each hit, with its id, score and signals."""
    span = trace.get_current_span()
    if not span.is_recording():
        return
    for hit in hits:
        signals = {f"signal.{name}": float(value) for name, value in hit.signals.items()}
        span.add_event(event, {"id": hit.id, "score": hit.score, **signals})
