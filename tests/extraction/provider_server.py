"""A loopback server that speaks each provider's protocol, for its real SDK to call."""

import json
from typing import NamedTuple

from tests.model_server import ModelServer, completion, extraction

KEY = "stand-in-key-7f3a9c"


class Refusal(NamedTuple):
    status: int
    body: dict
    headers: dict = {}  # noqa: RUF012


def strings(value):
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings(each)
    elif isinstance(value, str):
        yield value


def _openai(body, content, end):
    return completion(content, {"cut": "length", "filtered": "content_filter"}.get(end, "stop"))


def _anthropic(body, content, end):
    block = {"type": "text", "text": content}
    if body.get("tools"):
        name = body["tools"][0]["name"]
        block = {"type": "tool_use", "id": "t", "name": name, "input": _arguments(content, end)}
    return {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "model": body["model"],
        "content": [block],
        "stop_reason": {"cut": "max_tokens", "filtered": "refusal"}.get(end, "end_turn"),
        "usage": {"input_tokens": 7, "output_tokens": 3},
    }


def _bedrock(body, content, end):
    block = {"text": content}
    if "toolConfig" in body:
        name = body["toolConfig"]["tools"][0]["toolSpec"]["name"]
        block = {"toolUse": {"toolUseId": "t", "name": name, "input": _arguments(content, end)}}
    return {
        "output": {"message": {"role": "assistant", "content": [block]}},
        "stopReason": {"cut": "max_tokens", "filtered": "content_filtered"}.get(end, "end_turn"),
        "usage": {"inputTokens": 7, "outputTokens": 3, "totalTokens": 10},
        "metrics": {"latencyMs": 1},
    }


def _ollama(body, content, end):
    return {
        "model": body["model"],
        "message": {"role": "assistant", "content": content},
        "done": True,
        "done_reason": "length" if end == "cut" else "stop",
        "prompt_eval_count": 7,
        "eval_count": 3,
    }


def _gemini(body, content, end):
    reason = {"cut": "MAX_TOKENS", "filtered": "SAFETY"}.get(end, "STOP")
    said = {"role": "model", "parts": [{"text": content}]}
    return {
        "candidates": [{"content": said, "finishReason": reason}],
        "usageMetadata": {"promptTokenCount": 7, "candidatesTokenCount": 3, "totalTokenCount": 10},
    }


def _arguments(content, end):
    return {} if end else json.loads(content)


_ROUTES = {
    "/chat/completions": _openai,
    "/v1/messages": _anthropic,
    "/converse": _bedrock,
    "/api/chat": _ollama,
    ":generateContent": _gemini,
}


class ProviderServer(ModelServer):
    """`fault` is a function from a request's text to None, "cut", "filtered" or a `Refusal`."""

    def __init__(self):
        super().__init__()
        self.texts = []

    def arguments(self, provider, **more):
        """The arguments of a `Memory` whose model is behind this server."""
        root = self.url.removesuffix("/v1")
        aws = {"aws_access_key_id": "stand-in", "aws_secret_access_key": KEY}
        model, options = {
            "openai": ("openai:gpt-4o-mini", {"base_url": self.url, "api_key": KEY}),
            "azure": (
                "azure_openai:gpt-4o-mini",
                {"azure_endpoint": root, "api_key": KEY, "api_version": "2024-10-21"},
            ),
            "anthropic": ("anthropic:claude-haiku-4-5", {"base_url": root, "api_key": KEY}),
            "bedrock": (
                "bedrock_converse:anthropic.claude-3-5-haiku-20241022-v1:0",
                {"endpoint_url": root, "region_name": "us-east-1", **aws},
            ),
            "ollama": ("ollama:llama3", {"base_url": root}),
            "gemini": ("google_genai:gemini-2.5-flash", {"base_url": root, "api_key": KEY}),
        }[provider]
        return {"model": model, "model_options": options | more}

    def respond(self, path, body, headers):
        text = "\n".join(strings(body.get("messages") or body["contents"]))
        self.texts.append(text)
        fault = self.fault(text) if self.fault else None
        if isinstance(fault, Refusal):
            return fault
        content = (
            extraction(text) if '"Readings"' in json.dumps(body) or "<memory>" in text else text
        )
        content = {"cut": content[: len(content) // 2], "filtered": ""}.get(fault, content)
        [write] = (write for route, write in _ROUTES.items() if route in path)
        return 200, write(body, content, fault), {}
