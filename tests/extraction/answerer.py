"""A chat model object that stands in for a language model, and says what a test tells it to."""

import json
from collections.abc import Callable

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import Field

from tests.model_server import blocks, describe


class Answerer(BaseChatModel):
    """It takes no schema. Asked a question, it repeats its prompt."""

    says: Callable = lambda memory, labels: {}
    """Given a memory's block and the labels by text, the fields to write over the rules' item."""
    summary: str = ""
    prompts: list[str] = Field(default_factory=list)

    @property
    def _llm_type(self):
        return "answerer"

    def _generate(self, messages, *_, **__):
        self.prompts.append("\n".join(message.text for message in messages))
        answer = text = messages[-1].text
        if memories := blocks(text, "memory"):
            labels = {each["text"]: each["label"] for each in blocks(text, "earlier") + memories}
            items = [describe(each, []) | self.says(each, labels) for each in memories]
            answer = json.dumps({"memories": items})
        elif blocks(text, "turn"):
            answer = json.dumps({"summary": self.summary})
        return ChatResult(generations=[ChatGeneration(message=AIMessage(answer))])
