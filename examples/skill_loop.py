"""A code-review skill misses an ownership check, and is rewritten with a person's approval.

python examples/skill_loop.py                               scripted, with no key
python examples/skill_loop.py --model openai:gpt-4o-mini    a real model; you decide
"""

import argparse
from tempfile import TemporaryDirectory

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from langgraph_memory import Memory, skill_loop
from langgraph_memory.testing import ScriptedChatModel, tool_call

SKILL = """---
name: code-review
description: Review a change to the API.
---
Report only on these points:
1. Inputs are validated.
2. A missing record gives 404.
"""
TASK = """Review this endpoint:
@app.get("/invoices/{id}")
def invoice(id: int, user=Depends(current_user)):
    return db.get(Invoice, id) or not_found()"""
RUBRIC = "security: it finds each way to reach another user's data. correctness: nothing is wrong."
FIX = "3. The caller owns each record that is read or changed.\n"
SCRIPT = [
    "The id is validated and a missing invoice gives 404. Looks good.",
    tool_call("Grade", score=0.42, feedback="It missed ownership.", missing_instruction=FIX),
    tool_call("Rewrite", new_markdown=SKILL + FIX, rationale="Nothing checks it.", confidence=0.9),
    "Any user can read any invoice: check that it belongs to the caller.",
    tool_call("Grade", score=0.96, feedback="It found the flaw."),
]

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--model", help="such as openai:gpt-4o-mini; by default a scripted one")
parser.add_argument("--location", help="a store to keep; by default a temporary one")
options = parser.parse_args()
if not options.model:
    print("The model and the approval are scripted. Pass --model for a real run.\n")

with TemporaryDirectory() as folder, Memory(options.location or folder) as memory:
    memory.skills.add(SKILL)
    model = options.model or ScriptedChatModel(SCRIPT)
    loop = skill_loop(
        model, memory=memory, session_id="alice", rubric=RUBRIC, checkpointer=InMemorySaver()
    )
    thread = {"configurable": {"thread_id": "review"}}

    for _ in range(2):
        run = loop.invoke({"skill": "code-review", "task": TASK}, thread)
        print(f"Version {run['version']} scored {run['score']}: {run['answer']}\n")
        if run["status"] == "passed":
            break
        request = run["__interrupt__"][0].value
        print(f"Proposal: {request['rationale']}\n{request['diff']}")
        try:
            yes = not options.model or input("Approve? [y/N] ").lower() in ("y", "yes")
        except EOFError:
            yes = False
        done = loop.invoke(Command(resume="approve" if yes else "reject"), thread)
        print(f"The proposal is {done['status']}; the skill is at version {done['version']}.\n")
