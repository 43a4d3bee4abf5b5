"""The tools with which a model finds and loads a skill. Neither can change one."""

from langchain_core.tools import BaseTool
from pydantic import BaseModel, Field

from langgraph_memory.agents.identity import Identity
from langgraph_memory.agents.toolmaking import make_tool, told_to_model
from langgraph_memory.fence import fence
from langgraph_memory.files.splitting import clip
from langgraph_memory.files.text import decode, naming
from langgraph_memory.memory import Memory

_DESCRIPTION_CHARACTERS = 1_024
_FILE_CHARACTERS = 100_000


class FindArguments(BaseModel):
    """Find skills: written instructions for a kind of task. Use it before you start a task."""

    task: str = Field(description="What you are about to do, in a sentence.")


class LoadArguments(BaseModel):
    """Read a skill's instructions, so that you can follow them."""

    name: str = Field(description="The skill's name, as find_skill showed it.")
    file: str = Field(
        "", description="One of the skill's files to read in place of its instructions."
    )


def get_skill_tools(*, memory: Memory | None = None) -> list[BaseTool]:
    """Return `[find_skill, load_skill]`, which read the current version of the store's skills."""
    who = Identity(memory=memory)

    def find_skill(task: str) -> str:
        with told_to_model():
            found = who.memory.skills.search(task)
        if not found:
            return "No skill fits this task."
        lines = (
            f"- {skill.name}: {' '.join(skill.description[:_DESCRIPTION_CHARACTERS].split())}"
            for skill in found
        )
        return fence("skills", "\n".join(lines)) + "\nIf one fits, read it with load_skill."

    def load_skill(name: str, file: str = "") -> str:
        with told_to_model():
            if (path := file.strip().removeprefix("./")) not in ("", "SKILL.md"):
                with naming(path):
                    text = decode(who.memory.skills.read_file(name.strip(), path))
                return fence("skill_file", clip(text, _FILE_CHARACTERS))
            skill = who.memory.skills.get(name.strip())
        shown = fence("skill_file", skill.markdown)
        if not skill.files:
            return shown
        listed = fence("files", "\n".join(skill.files))
        return f"{shown}\n{listed}\nTo read one of these, call load_skill with its path as `file`."

    return [make_tool(find_skill, FindArguments), make_tool(load_skill, LoadArguments)]
