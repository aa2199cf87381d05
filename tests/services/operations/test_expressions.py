import asyncio

import pytest

from requal.contract import limits
from requal.rules.expressions import ANY, ExpressionError, Language
from requal.services.operations.evaluation import Evaluation

LANGUAGE = Language({"x": ANY})


async def value(source, x):
    return await Evaluation(LANGUAGE, {"x": x}).value(source)


@pytest.mark.parametrize("x", [5000, 5000.0, "5000", "5000.00"])
async def test_a_whole_number_is_read_however_it_is_typed(x):
    assert await value("int(x)", x) == 5000


@pytest.mark.parametrize(
    "x",
    [
        *(0.99, -0.5, "0.99", "9007199254740993.5", True, None, [1], 10**30, 1e30, "9" * 25),
        *("", " 5", "+5", "010", "0x10", "5e3", "5,000", "5_000", "\u0665", "5\n", "5\x009", "nan"),
    ],
)
async def test_what_could_be_read_as_another_whole_number_is_an_error(x):
    for source in ("int(x)", "int // why\n (x)", "r'\\' == '' ? 0 : int(x)"):
        with pytest.raises(ExpressionError):
            await value(source, x)


@pytest.mark.parametrize("x", ["nan", "inf", "1e999", "0x10"])
async def test_a_double_is_finite_and_decimal(x):
    with pytest.raises(ExpressionError, match="plain decimal"):
        await value("double(x)", x)


async def test_text_that_looks_like_a_conversion_stays_as_written():
    assert await value("""x == 'a\\'int(1)' && "double(" + '' == 'doub' + 'le('""", "a'int(1)") is True


async def test_loops_are_bounded():
    with pytest.raises(ExpressionError, match="budget"):
        await value("x.all(a, x.all(b, true))", list(range(200)))


async def test_a_slow_expression_ends_the_allowance_while_others_run(monkeypatch):
    monkeypatch.setattr(limits, "EXPRESSION_SECONDS", 0.02)
    evaluation = Evaluation(LANGUAGE, {"x": list(range(4000))})
    slow = asyncio.create_task(evaluation.test("x.all(a, x == x)"))
    await asyncio.sleep(0)
    assert (await value("x + 1", 1), slow.done()) == (2, False)
    for later in (slow, evaluation.test("true")):
        with pytest.raises(ExpressionError, match="took more than"):
            await later
