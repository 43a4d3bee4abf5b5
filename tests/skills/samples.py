"""A skill that misses an ownership check, and stand-in models' answers about it."""

from langgraph_memory.testing import ScriptedChatModel, tool_call

NAME = "code-review"
OLD = """---
name: code-review
description: Review a pull request for bugs.
allowed-tools: Read, Grep Bash(git diff:*)
---
# Code review

1. Check the input validation.
"""
NEW = OLD + "2. Check that the caller owns the record.\n"
TASK = {"skill": NAME, "task": "Review GET /invoices/{id}"}


def skill(name, description="Does a thing.", body="Do it."):
    return f"---\nname: {name}\ndescription: {description}\n---\n{body}\n"


def rewrite_fields(text=NEW, **fields):
    return {"new_markdown": text, "rationale": "It missed ownership.", "confidence": 0.8, **fields}


def rewrite(text=NEW, **fields):
    return tool_call("Rewrite", **rewrite_fields(text, **fields))


def grade(score=0.42):
    return tool_call(
        "Grade",
        score=score,
        scores=[{"name": "completeness", "score": 0.2}],
        feedback="Missed the ownership check.",
        missing_instruction="Check ownership.",
    )


def weak_run(skills, **fields):
    return skills.record_run(NAME, **{"task": "Review", "score": 0.42, "feedback": "Bad", **fields})


def propose(skills, text=NEW, **fields):
    weak_run(skills)
    return skills.propose(NAME, model=ScriptedChatModel([rewrite(text, **fields)]))
