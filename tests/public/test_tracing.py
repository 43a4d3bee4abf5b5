"""A turn's trace says why each memory was shown."""

import json

from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langgraph.checkpoint.memory import InMemorySaver

from langgraph_memory import MemoryMiddleware
from tests.agents.helpers import ASK, FACT, on, replying, saved_by, saying
from tests.stores import run_python


class Retrievals(BaseCallbackHandler):
    def __init__(self):
        self.queries, self.documents = [], []

    def on_retriever_start(self, serialized, query, **more):
        self.queries.append((more["name"], query))

    def on_retriever_end(self, documents, **more):
        self.documents += documents


async def test_a_callback_sees_recall_as_a_retrievers_run(memory):
    alice, saver, listener = memory.session("alice"), InMemorySaver(), Retrievals()
    record = alice.add(FACT)
    middleware = MemoryMiddleware(alice, profile_tokens=0, redact=lambda t: t.replace("Ann", "X"))
    agent = create_agent(replying(), middleware=[middleware], checkpointer=saver)
    agent.invoke(saying(f"Ann here. {ASK}"), on("t") | {"callbacks": [listener]})

    [document] = listener.documents
    assert listener.queries == [("memory_recall", f"X here. {ASK}")]
    assert (document.id, document.metadata["shown_in"]) == (record.id, "recall")
    assert document.metadata["score"] > 0
    assert max(document.metadata["signals"].values()) > 0
    assert "zebrafish" not in saved_by(saver)

    events = agent.astream_events(saying(ASK), on("u"), include_types=["retriever"])
    *_, end = [each async for each in events]
    assert record.id in [each.id for each in end["data"]["output"]]


def test_spans_say_why_a_memory_was_shown_and_hold_no_text(location):
    # In a process of its own, because a process can install only one SDK.
    script = """
        import json, sys
        from langchain.agents import create_agent
        from opentelemetry import metrics, trace
        from opentelemetry.sdk.metrics import MeterProvider
        from opentelemetry.sdk.metrics.export import InMemoryMetricReader
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import SimpleSpanProcessor
        from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
        from langgraph_memory import InvalidArgumentError, Memory, MemoryMiddleware
        from langgraph_memory.testing import ScriptedChatModel

        alice = Memory(sys.argv[1], worker="external").session("alice")
        spans, reader, provider = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(spans))
        trace.set_tracer_provider(provider)
        metrics.set_meter_provider(MeterProvider(metric_readers=[reader]))

        record = alice.add("My code word is zebrafish")
        middleware = [MemoryMiddleware(alice, profile_tokens=0)]
        with trace.get_tracer("app").start_as_current_span("turn"):
            create_agent(ScriptedChatModel(), middleware=middleware).invoke(
                {"messages": "What is my code word?"}
            )
        try:
            alice.search("word", since="zebrafish")
        except InvalidArgumentError:
            pass
        found = [json.loads(span.to_json()) for span in spans.get_finished_spans()]
        print(json.dumps([record.id, found, reader.get_metrics_data().to_json()]))
    """
    output = run_python(script, location).stdout
    memory_id, found, measured = json.loads(output)
    spans = {span["name"].removeprefix("langgraph_memory."): span for span in found}

    assert spans["context"]["parent_id"] == spans["turn"]["context"]["span_id"]
    [hit] = [event["attributes"] for event in spans["context"]["events"]]
    signals = [value for name, value in hit.items() if name.startswith("signal.")]
    assert (hit["id"], hit["score"] > 0, max(signals) > 0) == (memory_id, True, True)
    assert spans["search"]["attributes"]["error.type"] == "InvalidArgumentError"
    assert all(f'"{name}"' in measured for name in ("add", "search", "context"))
    assert "zebrafish" not in output
    assert "code word" not in output
