"""A short chat, read by a real model. `test_real_model.py` replays the answers that this records.

Record them again, from any OpenAI-compatible server, with:

    python -m tests.extraction.real_model http://127.0.0.1:8080/v1 MODEL
"""

import json
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx

from langgraph_memory import Memory
from tests.model_server import blocks

RECORDED = Path(__file__).with_name("real_model_answers.json")
START = datetime(2026, 3, 4, 9, tzinfo=UTC)
THREADS = {
    "introductions": [
        ("Hi, I'm Noor and I live in Porto.", "Nice to meet you, Noor."),
        ("I have coeliac disease.", "I will keep gluten out of my suggestions."),
        ("My sister is called Mia.", "Do you see her often?"),
        ("She is visiting tomorrow.", "Have a good time together."),
    ],
    "work": [
        ("I start my new job next Monday.", "Congratulations! Where will you work?"),
        ("At Quellwerk, as a nurse.", "That sounds like a good step."),
        ("Which bicycle should I buy?", "The Brompton folds, and the Gazelle is sturdier."),
        ("I'll take the second one.", "Good choice."),
    ],
    "news": [
        ("Actually I moved to Graz last week.", "How do you like it?"),
        ("My rent is 975 euros.", "That is fair for the city."),
        ("My locker code is 4471.", "Noted."),
        ("thanks!", "You're welcome."),
    ],
}


def chat(session):
    """Hold each thread on a day of its own, and have it read and summarised before the next."""
    for day, (thread, turns) in enumerate(THREADS.items()):
        for minute, (said, reply) in enumerate(turns):
            at = START + timedelta(days=day, minutes=minute)
            session.conversation(thread).append([("user", said), ("assistant", reply)], at=at)
        session.improve()


def open_memory(location, url, name, **options):
    """With this debounce, only `improve` calls the model, so the calls are the same each time."""
    options |= {"base_url": url, "api_key": "none", "timeout": 3_600, "max_tokens": 800}
    options["temperature"] = 0
    waits = {"debounce": 3_600, "max_delay": 3_600}
    return Memory(
        location, model=f"openai:{name}", model_options=options, worker="external", **waits
    )


def labels(prompt):
    """The text that each label of a prompt stands for."""
    shown = blocks(prompt, "earlier") + blocks(prompt, "memory")
    return {each["label"]: each["text"] for each in shown}


if __name__ == "__main__":
    url, name = sys.argv[1:]
    answers = []

    def record(response):
        [choice] = json.loads(response.read())["choices"]
        prompt = json.loads(response.request.content)["messages"][-1]["content"]
        said = {"content": choice["message"]["content"], "finish_reason": choice["finish_reason"]}
        answers.append({"labels": labels(prompt), **said})
        RECORDED.write_text(json.dumps({"model": name, "answers": answers}, indent=1) + "\n")

    client = httpx.Client(event_hooks={"response": [record]})
    with (
        tempfile.TemporaryDirectory() as folder,
        open_memory(folder, url, name, http_client=client) as memory,
    ):
        chat(memory.default)
        for each in memory.default.list():
            print(each.text, each.note, each.superseded_by, sep=" | ")
        print(memory.status())
