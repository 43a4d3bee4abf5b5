import pytest

from tests.skills.samples import OLD


@pytest.fixture
def skills(memory):
    """The skills of a store that holds the code-review skill."""
    memory.skills.add(OLD)
    return memory.skills
