"""Running the command, in this process or as its own."""

import json
import os
import subprocess
import sys
from unittest.mock import patch

import pytest
from typer.testing import CliRunner

from langgraph_memory.cli.app import app


@pytest.fixture
def cli(location, tmp_path, monkeypatch):
    """Run the command on a store with no worker, and check its exit code."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LANGGRAPH_MEMORY_LOCATION", location)
    monkeypatch.setenv("LANGGRAPH_MEMORY_WORKER", "external")

    def run(*args, code=0, **options):
        with patch.dict(os.environ):  # The demo drops variables.
            done = CliRunner().invoke(app, [*map(str, args)], catch_exceptions=False, **options)
        assert done.exit_code == code, done.output
        return json.loads(done.stdout) if "--json" in args else done

    return run


@pytest.fixture
def start(cli):
    """Start the command as a process, with the same settings."""
    started = []

    def run(*args, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "-m", "langgraph_memory", *map(str, args)]
        started.append(subprocess.Popen(command, **pipes | options))
        return started[-1]

    yield run
    for process in started:
        with process:
            process.kill()
