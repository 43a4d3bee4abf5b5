"""cognee's real API server on loopback, with a stand-in for its language model."""

import importlib.util
import json
import os
import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

from langgraph_memory.search import embedding
from tests.fastembed_model import fastembed_model
from tests.model_server import ModelServer, describe

_SERVE = """
import sys, uvicorn
from tests.fastembed_model import give_to_cognee
give_to_cognee()
uvicorn.run("cognee.api.client:app", fd=int(sys.argv[1]))
"""


def _graph(text):
    """What the rules of `tests.model_server` find, in the form that cognee asks for."""
    sentences = re.sub(r"</?memory-\w+>;?|\[[\d :-]+\]", "\n", text).splitlines()
    found = [describe({"label": "", "text": sentence}, []) for sentence in sentences]
    nodes = {
        entity["name"]: {"id": entity["name"], **entity, "description": sentence.strip()}
        for sentence, each in zip(sentences, found, strict=True)
        for entity in each["entities"]
    }
    edges = [
        {
            "source_node_id": fact["subject"],
            "target_node_id": fact["object"],
            "relationship_name": fact["predicate"],
        }
        for each in found
        for fact in each["facts"]
    ]
    return {"nodes": list(nodes.values()), "edges": edges}


class ServersModel(ModelServer):
    """It answers a question with its whole prompt, so that a test sees all that the model saw."""

    def answer(self, body, authorization):
        status, answer = super().answer(body, authorization)
        if status == 200:
            message = answer["choices"][0]["message"]
            text = message["content"]
            schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
            if schema is None:
                prompt = "\n".join(each["content"] for each in body["messages"])
                # A chain of thought feeds on its own steps, so those get a short answer.
                message["content"] = prompt if "<memories>" in prompt else "And what else?"
            elif "nodes" in schema["properties"]:
                message["content"] = json.dumps(_graph(text))
            elif "summary" in schema["properties"]:
                message["content"] = json.dumps({"summary": re.sub(r"</?memory-\w+>", "", text)})
            else:
                message["content"] = "{}"
        return status, answer


class CogneeServer:
    """Its `http` client speaks to the routes directly, as another program would."""

    def __init__(self, url, model):
        self.url, self.model = url, model
        self.http = httpx.Client(base_url=f"{url}/api/v1", timeout=180, trust_env=False)
        self.key = None

    def sign_up(self):
        login = {"username": "tests@example.com", "password": "only-for-tests"}
        self.http.post("/auth/register", json={"email": login["username"], **login})
        token = self.http.post("/auth/login", data=login).json()["access_token"]
        made = self.http.post(
            "/auth/api-keys", json={"name": "tests"}, headers={"Authorization": f"Bearer {token}"}
        )
        self.key = self.http.headers["X-Api-Key"] = made.json()["key"]
        self.http.cookies.clear()

    def datasets(self):
        return {each["name"]: each["id"] for each in self.http.get("/datasets").json()}

    def load(self, dataset, text):
        files = {"data": ("notes.txt", text)}
        self.http.post("/add", data={"datasetName": dataset}, files=files).raise_for_status()
        self.http.post("/cognify", json={"datasets": [dataset]}).raise_for_status()


def _environment(folder, model):
    litellm = Path(importlib.util.find_spec("litellm").origin).parent
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(Path.home()),
        "PYTHONPATH": str(Path(__file__).parents[2]),
        "HF_HUB_OFFLINE": "1",
        "ORT_DISABLE_TELEMETRY": "1",
        "TELEMETRY_DISABLED": "1",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "TIKTOKEN_CACHE_DIR": str(litellm / "litellm_core_utils" / "tokenizers"),
        "GLINER_AUTO_INSTALL": "false",
        "ALLOW_HTTP_REQUESTS": "false",
        "PYTHON_DOTENV_DISABLED": "1",
        "LOG_LEVEL": "CRITICAL",  # It takes seconds to draw each traceback.
        "COGNEE_LOG_FILE": "false",
        "COGNEE_SKIP_CONNECTION_TEST": "true",
        "REQUIRE_AUTHENTICATION": "true",
        **{f"{n}_ROOT_DIRECTORY": str(folder / n.lower()) for n in ("DATA", "SYSTEM", "CACHE")},
        "GRAPH_DATABASE_SUBPROCESS_ENABLED": "false",
        "VECTOR_DB_SUBPROCESS_ENABLED": "false",
        "LLM_MODEL": "openai/gpt-4o-mini",
        "LLM_ENDPOINT": model.url,
        "LLM_API_KEY": model.key,
        "EMBEDDING_PROVIDER": "fastembed",
        "EMBEDDING_MODEL": embedding.MODEL,
        "EMBEDDING_DIMENSIONS": str(embedding.DIMENSIONS),
        **{name: os.environ[name] for name in ["XDG_CACHE_HOME"] if name in os.environ},
    }


@contextmanager
def cognee_server(folder, **variables):
    """Run a server until the block ends. Its session cache and search history stay on."""
    fastembed_model()  # The server may not download it.
    (folder / "system" / "databases").mkdir(parents=True, exist_ok=True)
    with ServersModel() as model, (folder / "log").open("w") as log:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            server = CogneeServer(f"http://127.0.0.1:{listener.getsockname()[1]}", model)
            process = subprocess.Popen(
                [sys.executable, "-c", _SERVE, str(listener.fileno())],
                pass_fds=[listener.fileno()],
                env=_environment(folder, model) | variables,
                cwd=folder,
                stdout=log,
                stderr=log,
            )
        try:
            server.sign_up()  # The socket listens already, so this waits for the server.
            yield server
        finally:
            server.http.close()
            process.kill()
            process.wait()
