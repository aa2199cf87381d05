"""Expressions in CEL, which an admin writes and an agent's data feeds. The client's side has no CEL."""

import math
import re
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from cel_expr_python import cel  # type: ignore[import-untyped]

from requal.contract import limits
from requal.contract.documents import clean_text, cut_text

TEXT, NUMBER, ANY = cel.Type.STRING, cel.Type.INT, cel.Type.DYN

_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,30})?")
# A conversion, or else a comment or a string, in which the same letters are no conversion.
_CONVERSION = re.compile(
    r"""//[^\n]* | [rR]('''|\"\"\"|'|").*?\1 | ('''|\"\"\"|'|")(?:\\.|.)*?\2
        | \b(?P<name>int|double)(?=(?:\s|//[^\n]*\n)*\()""",
    re.VERBOSE | re.DOTALL,
)
_LOOP = re.compile(r"\b(all|exists|exists_one|map|filter)\b")
_STATUS = re.compile(r"^[A-Z_]+: (ERROR: <input>:)?| \(in container ''\)| \[[A-Z_]+\]$")
_COMPILED_KEPT = 10 * limits.POLICIES


class ExpressionError(ValueError):
    """It does not compile, or has no value for this data."""

    def __init__(self, cause: object) -> None:
        super().__init__(cut_text(clean_text(_STATUS.sub("", str(cause).partition("\n")[0])), 200))


class Compiled(NamedTuple):
    program: cel.Expression
    may_read: list[str]
    may_loop: bool


class Language:
    """The variables that some kind of expression may use. A name may have dots, as `task.id` does."""

    def __init__(self, variables: Mapping[str, cel.Type]) -> None:
        conversions = [_declare("Int", cel.Type.INT, _int), _declare("Double", cel.Type.DOUBLE, _double)]
        config = cel.NewEnvConfigFromYaml("stdlib: {exclude_functions: [{name: uint}]}")
        self._env = cel.NewEnv(config=config, variables=variables, functions=conversions)
        self._names = list(variables)
        self.compile = lru_cache(_COMPILED_KEPT)(self._compile)

    def check(self, source: str, *gives: str) -> None:
        """Raise unless it compiles and may give one of these types: `bool`, `int`, `double` or `string`."""
        found = self.compile(source).program.return_type().name().lower()
        if found not in ("dyn", *gives):
            raise ExpressionError(f"it gives {found}, not {' or '.join(gives)}")

    def bind(self, values: Mapping[str, Any]) -> cel.Activation:
        return self._env.Activation(values)

    def _compile(self, source: str) -> Compiled:
        try:
            self._env.compile(source)  # as written, so that an error quotes the author's own words
            program = self._env.compile(_CONVERSION.sub(_stricter, source))
        except RuntimeError as error:
            raise ExpressionError(error) from None
        may_read = [name for name in self._names if name.rpartition(".")[2] in source]
        return Compiled(program, may_read, _LOOP.search(source) is not None)


def run(expression: Compiled, bound: cel.Activation) -> Any:
    """CEL ends an expression's loops after 10,000 steps in all."""
    try:
        result = expression.program.eval(bound)
        value = result.plain_value()
    except RuntimeError as error:
        raise ExpressionError(error) from None
    if result.type() == cel.Type.ERROR:
        raise ExpressionError(value)
    return value


# CEL's own conversions take 0.99 for 0, true for 1 and "nan" for a number, so a payment could count as less
# than it is. They cannot be replaced, so an expression is made to call these in their place.
def _stricter(found: re.Match[str]) -> str:
    return found[0].title() if found["name"] else found[0]


def _int(value: str | float) -> int:
    _double(value)
    if (number := Decimal(value)) != int(number):
        raise ValueError("int() takes only a whole number")
    return int(number)


def _double(value: str | float) -> float:
    if not (_DECIMAL.fullmatch(value) if isinstance(value, str) else math.isfinite(value)):
        raise ValueError("a number must be written in plain decimal digits")
    return float(value)


def _declare(name: str, gives: cel.Type, convert: Callable[[Any], float]) -> cel.FunctionDecl:
    takes = cel.Type.INT, cel.Type.UINT, cel.Type.DOUBLE, cel.Type.STRING
    return cel.FunctionDecl(name, [cel.Overload(name + t.name(), gives, [t], impl=convert) for t in takes])
