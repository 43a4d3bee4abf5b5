"""Reading skills from their folders, and writing them back."""

import hashlib
import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from langgraph_memory.errors import InvalidArgumentError
from langgraph_memory.files.finding import find
from langgraph_memory.files.text import naming, read_text
from langgraph_memory.skills.documents import LEAD, Document, File, is_name, parse
from langgraph_memory.skills.values import Skill

FILE = "SKILL.md"
MOST_FILES, MOST_BYTES = 1_000, 20_000_000
_STANDARD_FOLDERS = ("assets", "references", "scripts")
_GENERATED_FOLDERS = {"__pycache__", "node_modules"}


def read(path: Path) -> list[Document]:
    """Read a file, one skill's folder, or a folder of `*/SKILL.md`."""
    with naming(path):
        files = [path]
        if path.is_dir():
            files = [path / FILE] if (path / FILE).exists() else sorted(path.glob(f"*/{FILE}"))
    if not files:
        raise InvalidArgumentError(f"{path} has no {FILE} and no */{FILE}")
    found: dict[str, Document] = {}
    for file in files:
        text = read_text(file)
        try:
            document = parse(text)
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"{file}: {error}") from None
        if file.name == FILE:
            # A file that was named on its own may lie in a folder that holds much else.
            owns_folder = file != path or file.absolute().parent.name == document.name
            document = document._replace(files=[*_files_in(file.parent, owns_folder)])
        if found.setdefault(document.name, document) != document:
            raise InvalidArgumentError(f"{file}: another skill there is named {document.name!r}")
    return list(found.values())


def _files_in(folder: Path, owns_folder: bool) -> Iterator[File]:
    """The visible files that go with a skill. Links that lead out of its folder are skipped."""
    roots = [folder] if owns_folder else [folder / name for name in _STANDARD_FOLDERS]
    count = size = 0
    for root in roots:
        is_there = root.is_dir() and (owns_folder or not root.is_symlink())
        for each in find([root], root.relative_to(folder).as_posix()) if is_there else ():
            path = PurePosixPath(each.name)
            if str(path) == FILE or _GENERATED_FOLDERS.intersection(path.parts):
                continue
            with naming(folder / path):
                content, mode = each.read(), (folder / path).stat().st_mode
            if (count := count + 1) > MOST_FILES or (size := size + len(content)) > MOST_BYTES:
                raise InvalidArgumentError(
                    f"{folder} is over a skill's limit of {MOST_FILES:,} files and "
                    f"{MOST_BYTES // 10**6} MB; give the skill a folder of its own"
                )
            yield File(str(path), hashlib.sha256(content).hexdigest(), bool(mode & 0o100), content)


def write(
    folder: Path, skills: Sequence[Skill], files_of: Callable[[Skill], Sequence[File]]
) -> list[Path]:
    """Write each skill as `folder/name/SKILL.md`, with its files, and touch nothing else."""
    alike = Counter(skill.name.casefold() for skill in skills)
    try:
        for skill in skills:
            for path in (FILE, *skill.files):
                _check_inside(folder, skill.name, path)
            if alike[skill.name.casefold()] > 1:
                raise InvalidArgumentError(
                    f"another skill differs from {skill.name!r} only in letter case, and some "
                    "disks would give both one folder; delete one, or export them apart"
                )
        folder.mkdir(parents=True, exist_ok=True)
        for skill in skills:
            for file in files_of(skill):
                _replace(folder / skill.name / file.path, file.content, file.is_executable)
            # deepagents skips a file with anything before the `---`, even a byte-order mark.
            _replace(folder / skill.name / FILE, skill.markdown.lstrip(LEAD).encode())
    except OSError as error:
        raise InvalidArgumentError(f"cannot export to {folder}: {error}") from error
    return [folder / skill.name / FILE for skill in skills]


def _check_inside(folder: Path, name: str, path: str) -> None:
    """Names that came with an imported export have not been through `read`."""
    parent = Path(name, path).parent
    is_plain = (
        is_name(name) and "\0" not in path and not (Path(path).anchor or ".." in Path(path).parts)
    )
    if not is_plain or (folder / parent).resolve() != folder.resolve() / parent:
        raise InvalidArgumentError(f"{f'{name}/{path}'!r:.80} would lead out of {folder}")


def _replace(file: Path, content: bytes, is_executable: bool = False) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{secrets.token_hex(8)}")
    try:
        draft.touch(0o777 if is_executable else 0o666)
        draft.write_bytes(content)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
