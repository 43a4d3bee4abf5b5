import shutil

import pytest


@pytest.fixture
def folder(tmp_path):
    """An empty working directory. Removing it afterwards ends the workers of its stores."""
    yield tmp_path
    shutil.rmtree(tmp_path, ignore_errors=True)
