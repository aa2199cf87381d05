"""A library that only comes with another has no bound of ours, and so may be too old."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
# The frameworks and tracing are extras, and pydantic pins its core exactly.
FRAMEWORKS = {"agents", "fastmcp", "langchain", "langchain_core", "langgraph", "openhands", "pydantic_ai"}
NOT_LISTED = {"requal", "opentelemetry", "pydantic_core", *FRAMEWORKS}
ONLY_DATA = {"certifi", "tzdata"}


def dependencies():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return {canonicalize_name(each.name): each for each in map(Requirement, listed)}


def imported_libraries():
    modules = set()
    for file in (*ROOT.glob("app/**/*.py"), *ROOT.glob("alembic/**/*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            match node:
                case ast.Import(names=names):
                    modules.update(each.name for each in names)
                case ast.ImportFrom(module=module, level=0):
                    modules.add(module)
    return {module.partition(".")[0] for module in modules} - sys.stdlib_module_names - NOT_LISTED


def test_every_library_that_the_source_imports_is_a_dependency():
    owners = packages_distributions()
    needed = {canonicalize_name(owners[module][0]) for module in imported_libraries()}
    assert "sqlalchemy" in needed
    assert needed - dependencies().keys() == set()


def test_every_dependency_has_a_lower_bound():
    unbounded = {name for name, each in dependencies().items() if ">=" not in str(each.specifier)}
    assert unbounded == ONLY_DATA
