"""A chat service for many users.

python examples/service.py                                       a few requests, then it ends
python examples/service.py postgresql://user@host/db --serve     serves on 127.0.0.1:8000
"""

import argparse
from typing import Annotated

import uvicorn
from fastapi import Body, Depends, FastAPI, HTTPException
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi.testclient import TestClient
from langchain.agents import create_agent

from langgraph_memory import Memory, MemoryMiddleware, run_user
from langgraph_memory.testing import ScriptedChatModel

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("url", nargs="?", help="a postgresql:// URL; by default the embedded store")
parser.add_argument("--serve", action="store_true")
options = parser.parse_args()

model = ScriptedChatModel()  # A scripted stand-in. For a real one: "openai:gpt-4o-mini"
memory = Memory(options.url)
agent = create_agent(model, middleware=[MemoryMiddleware(run_user, memory=memory)])
app = FastAPI()
TOKENS = {"token-a": "example-alice", "token-b": "example-bob"}  # Use your own sign-in here.


def signed_in(bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> str:
    if bearer.credentials not in TOKENS:
        raise HTTPException(401)
    return TOKENS[bearer.credentials]


User = Annotated[str, Depends(signed_in)]


@app.post("/chat/{thread}")
async def chat(thread: str, text: Annotated[str, Body(embed=True)], user: User) -> str:
    config = {"configurable": {"thread_id": thread, "user_id": user}}
    return (await agent.ainvoke({"messages": [("user", text)]}, config))["messages"][-1].text


@app.delete("/me")
async def forget_me(user: User) -> None:
    await memory.session(user).aerase()


if options.serve:
    uvicorn.run(app)
else:
    alice, bob = (TestClient(app, headers={"Authorization": f"Bearer {t}"}) for t in TOKENS)
    alice.post("/chat/1", json={"text": "Shellfish gives me hives"})
    question = {"text": "What should I not order for dinner?"}
    print("alice:", alice.post("/chat/2", json=question).json())
    print("bob:", bob.post("/chat/2", json=question).json())
    for client in (alice, bob):
        client.delete("/me")
