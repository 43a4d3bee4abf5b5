"""An OpenAI-compatible server on loopback that stands in for a language model, by simple rules."""

import json
import re
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

NAME = re.compile(r"\$[\d.,]*\d[KMB]?|\b\d{4}-\d\d-\d\d\b|\b[A-Z][\w-]+(?: [A-Z][\w-]+)*")
HOME = re.compile(r"\bI (?:live in|moved to) [A-Z]")
SMALL_TALK = re.compile(
    r"(hi|hello|hey|thanks|thank you|ok|okay|bye|goodbye|good (morning|night)|how are you|"
    r"nice|great|cool|sure|yes|no|lol|noted|you're welcome)\b[^.!?]{0,20}[.!?]*$|.*\?$",
    re.IGNORECASE,
)
NOT_NAMES = {"We", "My", "The", "Our", "It", "He", "She", "They", "Hi", "Hello", "Thanks", "What"}


def blocks(text, tag):
    return [json.loads(line) for line in re.findall(rf"<{tag}>\n(.*)\n</{tag}>", text)]


def kind(name):
    if name[0] == "$":
        return "amount"
    if name[0].isdigit():
        return "date"
    if name.endswith(("Corp", "Ltd", "Inc")):
        return "organisation"
    return "person" if " " in name else "thing"


def describe(memory, older):
    """Names are entities, and the words between two of them are a relation."""
    sentences = re.split(r"(?<=[.!?])\s+", memory["text"].strip())
    if memory.get("distil"):
        sentences = [sentence for sentence in sentences if not SMALL_TALK.match(sentence)]
    entities, facts = {}, []
    for sentence in sentences:
        names = [(m[0], *m.span()) for m in NAME.finditer(sentence) if m[0] not in NOT_NAMES]
        entities |= {name: kind(name) for name, *_ in names}
        if speaker := re.match(r"(I|We|My) ", sentence):
            names.insert(0, (memory.get("author", "user"), *speaker.span()))
            entities[names[0][0]] = "person"
        for (subject, _, start), (target, end, _) in pairwise(names):
            predicate = "_".join(re.findall(r"\w+", sentence[start:end])[:4]) or "related_to"
            facts.append({"subject": subject, "predicate": predicate, "object": target})
    moved = "I moved to " in memory["text"]
    return {
        "source": memory["label"],
        "kept": " ".join(sentences) if memory.get("distil") else None,
        "entities": [{"name": n, "type": t, "description": ""} for n, t in entities.items()],
        "facts": facts,
        "replaces": [
            other["label"]
            for other in older
            if moved and HOME.search(other["text"]) and other.get("author") == memory.get("author")
        ],
    }


def extraction(text, fault=None):
    earlier, memories = blocks(text, "earlier"), blocks(text, "memory")
    items = [describe(memory, earlier + memories[:n]) for n, memory in enumerate(memories)]
    if fault == "unknown_source":
        items.append(describe({"label": "m999", "text": "Phantom Ltd owns Nowhere Inc"}, []))
    return json.dumps({"memories": items})


class ModelServer:
    """Use it as a context manager, and give `env` to the process that calls the model.

    Attributes:
        requests: The bodies of the requests so far.
        key: The key that it accepts. Any other gets 401.
        delay: Seconds that it waits before each answer.
        fault: None, an HTTP status, "malformed" or "unknown_source", or a function from the
            request's text to one of those.
        reply: A function from the request's text to the answer's, in place of the rules.
        headers: What it adds to each response.
    """

    def __init__(self):
        self.requests = []
        self.key = "sk-stand-in-key"
        self.delay = 0
        self.fault = None
        self.reply = None
        self.headers = {}
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"

    @property
    def env(self):
        return {"OPENAI_API_KEY": self.key, "OPENAI_BASE_URL": self.url}

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def respond(self, path, body, headers):
        """Return the status, the JSON and the headers of the response."""
        if path != "/v1/chat/completions":
            return 404, {"error": {"message": "no such route"}}, {}
        return *self.answer(body, headers["Authorization"]), self.headers

    def answer(self, body, authorization):
        time.sleep(self.delay)
        text = "\n".join(
            content if isinstance(content, str) else " ".join(b.get("text", "") for b in content)
            for message in body["messages"]
            if message["role"] not in ("system", "developer") and (content := message["content"])
        )
        fault = self.fault(text) if callable(self.fault) else self.fault
        if authorization != f"Bearer {self.key}":
            fault = 401
        if isinstance(fault, int):
            # Real providers quote the key and the prompt, and neither may reach our messages.
            return fault, {"error": {"message": f"refused {authorization}: {text[:500]}"}}
        if fault == "malformed":
            content = "Sorry, {not json"
        elif self.reply:
            content = self.reply(text)
        elif body.get("response_format", {}).get("json_schema", {}).get("name") == "Readings":
            content = extraction(text, fault)
        else:
            content = text
        return 200, completion(content)


def completion(content, finish_reason="stop"):
    message = {"role": "assistant", "content": content}
    return {
        "id": "stand-in",
        "object": "chat.completion",
        "created": 0,
        "model": "stand-in",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10},
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        # A test may kill the caller at any moment.
        with suppress(ConnectionError, json.JSONDecodeError):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.server.owner.requests.append(body)
            status, answer, headers = self.server.owner.respond(self.path, body, self.headers)
            data = json.dumps(answer).encode()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass
