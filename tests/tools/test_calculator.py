import contextlib
import operator
import random
import re
from fractions import Fraction

import pytest

from tools.calculator import check, run

ANSWERS = {
    "4 ^ -1/2 / 1": "4^(-1) ÷ 2 ÷ 1 = 0.125",
    "10 % 6/2 / 1": "10 mod 6 ÷ 2 ÷ 1 = 2",
    "calculate 15 * 7": "15 × 7 = 105",
    "0.1 + 0.2": "0.1 + 0.2 = 0.3",
    "Hey Nova, could you tell me what 12 times 11 is, please?": "12 × 11 = 132",
    "what's 15% of 68": "15% of 68 = 10.2",
    "40% off 85": "40% off 85 = 51",
    "a 15% tip on $42": "15% of 42 = 6.3",
    "100 + 10%": "100 + 10% of 100 = 110",
    "7 x 7": "7 × 7 = 49",
    "7x8": "7 × 8 = 56",
    "$1,200 divided by 3": "1200 ÷ 3 = 400",
    "subtract 19 from 64": "64 - 19 = 45",
    "sum of 2, 11, and 30": "2 + 11 + 30 = 43",
    "how many times does 6 go into 90": "90 ÷ 6 = 15",
    "square root of 169": "sqrt(169) = 13",
    "cube root of -27": "cbrt(-27) = -3",
    "√9 + 16": "sqrt(9) + 16 = 19",
    "3² + 4²": "3^2 + 4^2 = 25",
    "6 × 7 − 8 ÷ 2": "6 × 7 - 8 ÷ 2 = 38",
    "two to the eighth power": "2^8 = 256",
    "2 raised to the power of 5": "2^5 = 32",
    "twenty-one plus three hundred and five": "21 + 305 = 326",
    "two hundred fifty thousand six hundred minus a hundred": "250600 - 100 = 250500",
    "2.5 million / 4": "2500000 ÷ 4 = 625000",
    "three point one four times two": "3.14 × 2 = 6.28",
    "two and a half times 4": "(5/2) × 4 = 10",
    "two thirds of 90": "(2/3) of 90 = 60",
    "half of 9": "(1/2) of 9 = 4.5",
    "100 divided by half of 10": "100 ÷ ((1/2) of 10) = 20",
    "1/2 divided by 1/4": "(1/2) ÷ (1/4) = 2",
    "what is 5!": "5! = 120",
    "10!/8!": "10! ÷ 8! = 90",
    "10 - 3": "10 - 3 = 7",
    "what is 10-3": "10 - 3 = 7",
    "100/8": "100 ÷ 8 = 12.5",
    "calculate 9/11": "9 ÷ 11 ≈ 0.818181818182",
    "2(3+4)": "2 × (3 + 4) = 14",
    "-2^2": "-(2^2) = -4",
    "2^3^2": "2^(3^2) = 512",
    "2**-2": "2^(-2) = 0.25",
    "2^64": "2^64 = 18446744073709551616",
    "2^1000": "2^1000 ≈ 1.07150860719e+301",
    "1.0001^10000": "1.0001^10000 ≈ 2.71814592683",
    "sqrt(2)*3": "sqrt(2) × 3 ≈ 4.24264068712",
    "sqrt(2)^2 - 2": "sqrt(2)^2 - 2 ≈ 0",
    "floor(sqrt(2)^2)": "floor(sqrt(2)^2) ≈ 2",
    "17 % 5": "17 mod 5 = 2",
    "round(2.567, 2)": "round(2.567, 2) = 2.57",
    "round(-2.5)": "round(-2.5) = -3",
    "log10(1000)": "log10(1000) = 3",
    "log(8,2)": "log(8, 2) = 3",
    "ln(10)": "ln(10) ≈ 2.30258509299",
    "1e6/3": "1e6 ÷ 3 ≈ 333333.333333",
}
DECLINED = {
    "a part of a scale": "a million and a half times 2|two thousand and a quarter plus 1",
    "no question": "|42|one|ten percent|-5|(7)|what is pi|plus one|a half|$5|2 of 3|twenty fifth of 100",
    "dates": "2027-01-02|1/2/2027|9/11|3/4|what is 12/25|2020-2024|2020 - 2024|1/2/2027 + 30|10/12 - 10/15",
    "codes": "555-1234|what is 555-1234|+1-555-123-4567|(555) 123-4567|1.2.3|3.11-3.12|10:30|0x10|007 + 1",
    "idioms": "what is 24/7|50/50|5!|3 + 4!|3-1|$5-$10|10-20%|4x4|1920x1080|120/80|fifty-fifty|9 to 5",
    "separators": "1,5 + 2|1,23 * 2|1 000 + 1|€1.200 / 3|round(2,567)|sum of 1,5 and 2|10% 50|2²³",
    "units": "5 km + 3 km|$5 + €3|5 dollars plus 3 euros|2k * 3|3 quarters plus 2 dollars",
    "precedence": "square root of 9 plus 16|add 2 and 3 times 4|minus two squared|6/2(1+2)|half of 8 plus 2",
    "conventions": "100 + 10% + 10%|10% + 5|log(100)|sin(30)|5!!|sum 1 to 100",
    "prose": "1/0 is my favourite|2 + 2 = 5|add 2 eggs to my list|solve 2x + 3|do not add 1 and 2",
    "limits": "(" * 200 + "1+1" + ")" * 200 + "|" + "-" * 400 + "1*2|" + "1 + " * 10_000 + "1",
}
REFUSED = {
    **dict.fromkeys(["floor(1-exp(-200))", "exp(1e-50)-1", "ln(1+1e-70)"], "accurately"),
    "9**9**9": "digits",
    "0.5^100000": "digits",
    "factorial(1000000000)": "digits",
    "999 factorial": "digits",
    "exp(1e99)": "digits",
    "1/0": "zero",
    "5 mod 0": "zero",
    "0^-0.5": "zero",
    "square root of -4": "negative",
    "factorial(2.5)": "whole",
    "ln(0)": "positive",
    "1e100 + sqrt(2) - 1e100": "accurately",
}
OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def test_its_own_check_passes():
    check()


@pytest.mark.parametrize(("question", "answer"), ANSWERS.items())
def test_answers(question, answer):
    assert run(question) == answer


@pytest.mark.parametrize("kind", DECLINED)
def test_declines(kind):
    assert {text: run(text) for text in DECLINED[kind].split("|") if run(text)} == {}


@pytest.mark.parametrize(("question", "reason"), REFUSED.items())
def test_refuses(question, reason):
    with pytest.raises(ValueError, match=reason):
        run(question)


def tree(rng, depth):
    """Text with no more brackets than it needs, its value, and how tightly it binds."""
    if depth == 0:
        text = rng.choice(["", "", "-"]) + str(rng.randint(1, 999)) + rng.choice(["", "", ".5", ".07"])
        return text, Fraction(text), 3
    op = rng.choice(list(OPERATORS))
    level = 1 if op in "+-" else 2
    (left, a, left_level), (right, b, right_level) = (tree(rng, rng.randrange(depth)) for _ in range(2))
    left = left if left_level >= level else f"({left})"
    right = right if right_level > level else f"({right})"
    return f"{left} {op} {right}", OPERATORS[op](a, b), level


def test_random_expressions_agree_with_fractions():
    rng = random.Random(1)
    for _ in range(1000):
        text, expected, _ = tree(rng, 5)
        reading, sign, result = re.split(" ([=≈]) ", run(text))
        assert abs(Fraction(result) - expected) <= (0 if sign == "=" else abs(expected) / 10**11), text
        assert run(reading) == run(text)


def test_junk_raises_nothing_but_value_error():
    rng = random.Random(2)
    pieces = "0 1 2 9 .5 1e999 1/2 + - * / ^ % ! ( ) , . $ ² ½ √ ٣ e pi sqrt ln exp round of off and a add"
    words = [*pieces.split(), "two", "hundred", "million", "half", "thirds", "point", "mod", "\n", "\0"]
    for _ in range(20_000):
        text = rng.choice(["", " "]).join(rng.choices(words, k=rng.randint(1, 7)))
        with contextlib.suppress(ValueError):
            assert isinstance(run(text), str | None)
