"""Measures, and rewrites the sections of docs/benchmarks.md that it ran."""

import argparse
import importlib
import shutil
import sys
import tempfile
import time
import traceback
from pathlib import Path

from benchmarks import features, layouts, report
from benchmarks.run import Run, isolated, keep_local

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
MODULES = {
    name: name
    for name in ("speed", "turn", "graph", "crowd", "steady", "purge", "scale", "postgres")
}
SECTIONS = {
    "recall": "quality",
    "lives": "prompts",
    **MODULES,
    "server": "server",
    **dict.fromkeys(features.NAMES, "features"),
}


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="the public recall sets")
    parser.add_argument("--only", metavar="SECTION,...", help=", ".join([*SECTIONS, "features"]))
    parser.add_argument("--quick", action="store_true", help="tiny sizes, into a temporary folder")
    parser.add_argument("--postgres", metavar="URL", help="a server on which to make databases")
    parser.add_argument(
        "--model", metavar="PROVIDER:NAME", help="run only the lives, on this model"
    )
    given = parser.parse_args()
    if given.model and (given.only or "lives") != "lives":
        parser.error("--model goes only with the section lives")
    given.only = "lives" if given.model else given.only
    lacking = {"recall": "--data"} if not given.data else {}
    lacking |= {"postgres": "--postgres"} if not given.postgres else {}
    asked = given.only.split(",") if given.only else [*(n for n in SECTIONS if n not in lacking)]
    given.only = [n for name in asked for n in (features.NAMES if name == "features" else [name])]
    for name in given.only:
        if name not in SECTIONS:
            parser.error(f"there is no section {name!r}; choose from {', '.join(SECTIONS)}")
        if name in lacking:
            parser.error(f"section {name} needs {lacking[name]}")
    return given


def _save(run: Run, name: str) -> None:
    module = importlib.import_module(f"benchmarks.{SECTIONS[name]}")
    parts = isolated(module.section, run, *([name] if module is features else []))
    setting = report.setting(name, ("langgraph-memory-cognee", *module.PACKAGES))
    body = "\n\n".join([*parts, setting])
    print(body, flush=True)
    report.write(run.docs / PAGE.name, name, body)


def main() -> int:
    given, docs, failed = _arguments(), PAGE.parent, []
    if given.quick or given.model:  # The page holds only what anyone can repeat.
        docs = Path(tempfile.mkdtemp(prefix="benchmarks-"))
        shutil.copy(PAGE, docs)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        scratch = Path(folder)
        keep_local(scratch, keys=bool(given.model))
        try:
            data = given.data and layouts.prepare(given.data, scratch / "data")
        except FileNotFoundError as error:
            sys.exit(f"{error}; docs/benchmarks.md says where to get them")
        if data and given.quick:
            layouts.shrink(data)
        run = Run(scratch, docs, data, given.postgres, given.quick, given.model)
        for name in given.only:
            if run.quick and name in features.NAMES and name not in features.QUICK:
                print(f"\n## {name}: left out, since it has no quick size")
                continue
            print(f"\n## {name}\n", flush=True)
            start = time.monotonic()
            try:
                _save(run, name)
            except Exception:  # The other sections are still worth having.
                traceback.print_exc()
                failed.append(name)
            print(f"\n{name} took {time.monotonic() - start:.0f} s", flush=True)
    print(f"The page is {docs / PAGE.name}." + (f" Failed: {', '.join(failed)}." if failed else ""))
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
