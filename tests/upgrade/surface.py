"""Describes what a program may rely on. At a release: `.venv/bin/python -m tests.upgrade.surface`.

A surface maps each public thing to its facts, which every later version must keep. One kind of fact is the
other way round: what a caller is `required` to give may only shrink.
"""

import ast
import dataclasses
import importlib
import inspect
import json
import pkgutil
import re
import sys
import typing
from importlib.machinery import ModuleSpec
from pathlib import Path
from unittest import mock

import click
from pydantic import BaseModel

import requal
from requal import contract
from requal.api.app import App
from requal.api.mcp import coordinating, delegating, working
from requal.cli.main import main
from requal.contract.base import Request
from requal.contract.problems import PROBLEM_TYPES
from requal.server.settings import Settings

SURFACES = Path(__file__).with_name("surfaces")

_ADAPTERS = ("langgraph", "openai_agents", "openhands", "openhands_probe", "pydantic_ai")
_WITH_ALL = ("", ".worker", *(f".adapters.{name}" for name in _ADAPTERS))
_PROTOCOLS = ("__enter__", "__aenter__", "__iter__", "__aiter__")
_REQUIRED = "required "


def breaks(released, today):
    """What would stop a program that was written against `released`."""
    for thing, facts in released.items():
        if thing not in today:
            yield f"{thing} is gone"
            continue
        was, now = set(facts), set(today[thing])
        yield from (f"{thing} has lost: {fact}" for fact in was - now if not fact.startswith(_REQUIRED))
        yield from (f"{thing} has gained: {fact}" for fact in now - was if fact.startswith(_REQUIRED))


def describe():
    things = (*_http(), *_mcp(), *_commands(main, "requal"), *_variables(), *_python())
    return {thing: sorted(set(facts)) for thing, facts in things}


def _http():
    spec = App(None).openapi()
    yield "problem codes", [f"{code} {kind.status}" for code, kind in PROBLEM_TYPES.items()]
    # In an answer, `required` only means that the server always sends the field.
    requests = {model.__name__ for model in _descendants(Request)}
    for name, schema in spec["components"]["schemas"].items():
        yield f"schema {name}", _fields(schema, name in requests)
    for path, methods in spec["paths"].items():
        for method, route in methods.items():
            yield f"{method.upper()} {path}", _route(route)


def _descendants(model):
    return [each for child in model.__subclasses__() for each in (child, *_descendants(child))]


def _route(route):
    for parameter in route.get("parameters", ()):
        name = parameter.get("name") or parameter["$ref"].rpartition("/")[2]
        yield from (f"{name}: {kind}" for kind in _kinds(parameter.get("schema", {})))
        if parameter.get("required"):
            yield _REQUIRED + name
    successes = {status: body for status, body in route["responses"].items() if status < "300"}
    for part, body in {"body": route.get("requestBody", {}), **successes}.items():
        for media in body.get("content", {}).values():
            yield from (f"{part}: {kind}" for one in _kinds(media.get("schema", {})) for kind in _takes(one))


def _takes(kind):
    """A request that extends another, and demands no more, also takes that other."""
    yield kind
    for model in _descendants(Request):
        if model.__name__ == kind and not any(field.is_required() for field in model.model_fields.values()):
            yield from (base.__name__ for base in model.__bases__ if base is not Request)


def _mcp():
    for tool in (*coordinating.TOOLS, *working.TOOLS, *delegating.TOOLS):
        yield f"tool {tool.name}", _fields(tool.schema, is_request=True)


def _fields(schema, is_request):
    for name, field in schema.get("properties", {}).items():
        yield from (f"{name}: {kind}" for kind in _kinds(field))
    if is_request:
        yield from (_REQUIRED + name for name in schema.get("required", ()))


def _kinds(schema):
    """The types and values that a JSON schema admits."""
    if "anyOf" in schema:
        return [kind for choice in schema["anyOf"] for kind in _kinds(choice)]
    if "items" in schema:
        return [f"[{kind}]" for kind in _kinds(schema["items"])]
    if "enum" in schema:
        return [f"={value}" for value in schema["enum"]]
    return [schema.get("$ref", "").rpartition("/")[2] or schema.get("type", "any")]


def _commands(command, line):
    facts = []
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    for parameter in command.params:
        is_argument = parameter in arguments
        names = [f"argument {arguments.index(parameter) + 1}"] if is_argument else parameter.opts
        facts += [*names, *parameter.secondary_opts]
        facts += [f"{names[-1]}={choice}" for choice in getattr(parameter.type, "choices", ())]
        facts += [_REQUIRED + names[-1]] * parameter.required
    yield line, facts
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from _commands(command.get_command(context, name), f"{line} {name}")


def _variables():
    source = "".join(file.read_text() for file in Path(requal.__file__).parent.rglob("*.py"))
    settings = [f"REQUAL_{name.upper()}" for name in Settings.model_fields]
    yield "variables", [*settings, *re.findall(r'"(REQUAL_[A-Z_]+)"', source)]


def _python():
    with mock.patch.object(sys, "meta_path", [*sys.meta_path, _AbsentFrameworks()]):
        for module in (importlib.import_module(f"requal{name}") for name in _WITH_ALL):
            for name in module.__all__:
                yield from _object(f"{module.__name__}.{name}", getattr(module, name))
    for found in (each for each in pkgutil.iter_modules(contract.__path__) if each.name[0] != "_"):
        module = importlib.import_module(f"requal.contract.{found.name}")
        for name, value in vars(module).items():
            if name[0] != "_" and not inspect.ismodule(value) and not isinstance(value, typing.TypeVar):
                yield from _object(f"{module.__name__}.{name}", value)
    with requal.Client("http://127.0.0.1", "never-sent") as client:
        handed_out = {
            **vars(client),
            "tasks.list()": client.tasks.list(),
            "events.list()": client.events.list(),
        }
    for name, value in handed_out.items():
        if name[0] != "_":
            yield from _members(f"client.{name}", type(value))


class _AbsentFrameworks:
    """Lets the adapters be imported, for their signatures."""

    def find_spec(self, name, *_):
        is_framework = name.startswith(("agents", "langchain", "langgraph", "openhands", "pydantic_ai"))
        return ModuleSpec(name, self, is_package=True) if is_framework else None

    def create_module(self, spec):
        return None

    def exec_module(self, module):
        module.__file__ = __file__
        module.__getattr__ = lambda name: _Anything(name, (), {"__init__": lambda *_: None})


class _Anything(type):
    name = ""

    def __getitem__(cls, _):
        return cls


def _object(name, value):
    is_ours = str(getattr(value, "__module__", "")).startswith("requal")
    if is_ours and inspect.isclass(value):
        yield from _members(name, value)
        parameters = list(_parameters(value.__new__ if issubclass(value, tuple) else value.__init__))
        # What takes an `Api` is made by the client, and only handed to a program.
        if not issubclass(value, BaseModel) and "api" not in parameters:
            yield f"{name}()", parameters
    elif is_ours and inspect.isfunction(value):
        yield name, _parameters(value)
    else:
        is_literal = typing.get_origin(value) is typing.Literal
        yield name, [f"={each}" for each in typing.get_args(value)] if is_literal else []


def _members(name, cls):
    facts = [f"is a {base.__name__}" for base in cls.__mro__[1:-2] if issubclass(cls, BaseException)]
    facts += getattr(cls, "model_fields", ())
    facts += [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    ours = [base for base in cls.__mro__ if base.__module__.startswith("requal")]
    for base in ours:
        facts += vars(base)
        if (code := getattr(vars(base).get("__init__"), "__code__", None)) and code.co_filename[0] != "<":
            facts += re.findall(r"\bself\.(\w+)", inspect.getsource(code))
    facts = [fact for fact in facts if fact in _PROTOCOLS or not fact.startswith(("_", "model_"))]
    yield name, facts
    for fact in facts:
        if inspect.isfunction(method := inspect.getattr_static(cls, fact, None)) and fact[0] != "_":
            yield f"{name}.{fact}()", _parameters(method)


def _parameters(function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    for place, each in enumerate(parameters, 1):
        if each.kind is each.VAR_POSITIONAL:
            yield f"{place} *"
        elif each.kind is each.VAR_KEYWORD:
            if typing.get_origin(each.annotation) is typing.Unpack:
                yield from typing.get_args(each.annotation)[0].__annotations__
        else:
            yield from [each.name] * (each.kind is not each.POSITIONAL_ONLY)
            yield from [f"{place} {each.name}"] * (each.kind is not each.KEYWORD_ONLY)
            yield from [_REQUIRED + each.name] * (each.default is each.empty)


def _is_imported(thing):
    """A name that a module of the contract merely imports is no promise of that module's."""
    if not (found := re.match(r"(requal\.contract\.\w+)\.(\w+)", thing)):
        return False
    statements = ast.walk(ast.parse(inspect.getsource(sys.modules[found[1]])))
    return any(isinstance(each, ast.alias) and found[2] == (each.asname or each.name) for each in statements)


if __name__ == "__main__":
    if sys.argv[1:] == ["--print"]:
        print(json.dumps(describe()))
    else:
        promised = {thing: facts for thing, facts in describe().items() if not _is_imported(thing)}
        lines = (f"{json.dumps(thing)}: {json.dumps(facts)}" for thing, facts in sorted(promised.items()))
        with (SURFACES / f"{requal.__version__}.json").open("x") as file:
            file.write("{\n" + ",\n".join(lines) + "\n}\n")
