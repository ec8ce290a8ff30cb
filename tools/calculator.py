"""Arithmetic as people type and say it. A wrong answer is worse than none, so any doubt declines."""

import math
import os
import re
from decimal import Context, Decimal, Overflow, Underflow
from fractions import Fraction
from typing import NamedTuple

DESCRIPTION = "Exact arithmetic: + - * / ^ %, sqrt, ln, log10, exp, round, factorial, pi."
TRIGGERS = ["{expression:numeric}", "calculate", "calculator", "math", "percent", "square root"]

MAX_LENGTH = 500  # characters; longer input is declined
MAX_DEPTH = 30  # nested brackets, signs and functions; deeper input is declined
MAX_DIGITS = 1000  # of any value on the way to the answer; more is refused
INEXACT = "That cannot be worked out accurately. Try numbers that are less extreme."
TOO_BIG = f"That needs more than {MAX_DIGITS} digits. Try smaller numbers."

UNITS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
SMALL = {word: n for n, word in enumerate(f"{UNITS} sixteen seventeen eighteen nineteen".split())}
TENS = dict(twenty=20, thirty=30, forty=40, fifty=50, sixty=60, seventy=70, eighty=80, ninety=90)  # noqa: C408
SCALES = {"trillion": 10**12, "billion": 10**9, "million": 10**6, "thousand": 1000, "hundred": 100}
ORDINALS = ["second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"]
PARTS = {"half": 2, "halve": 2, "quarter": 4} | {word: n for n, word in enumerate(ORDINALS[1:], 3)}
CONSTANTS = {
    "pi": "3.14159265358979323846264338327950288419716939937510582097494",
    "e": "2.71828182845904523536028747135266249775724709369995957496697",
}
# No one-argument log and no trigonometry: people disagree on the base, and on degrees or radians.
FUNCTIONS = {name: [1] for name in ("sqrt", "cbrt", "ln", "log10", "log2", "exp", "abs", "floor", "ceil")}
FUNCTIONS |= {"factorial": [1], "round": [1, 2], "log": [2], "pow": [2]}
VERBS = {"add": "+ , and to +", "sum": "+ , and +", "multiply": "× , and by with", "divide": "÷ by"}
VERBS |= {"subtract": "- from"}  # the operator, then the words that may join its operands
SIGNS = {"’": "'", "−": "-", "–": "-", "×": "*", "·": "*", "⋅": "*", "π": " pi ", "²": "^2 ", "³": "^3 "}
SIGNS |= {"½": " one half ", "¼": " one quarter ", "¾": " three quarters "}
PHRASES = {
    "square root": "sqrt", "cube root": "cbrt", "natural log": "ln", "divided by": "÷", "over": "÷",
    "multiplied by": "*", "times": "*", "x": "*", "plus": "+", "minus": "-", "negative": "-",
    "take away": "-", "modulo": "mod", "percent": "%", "per cent": "%", "off of": "off", "tip on": "of",
    "to the power of": "raised", "to the power": "raised", "add up": "sum", "sum of": "sum",
    "product of": "multiply", "the": "",
}  # fmt: skip
OPENING = (
    r"(?:(?:hey|hi|ok|okay|so|and|now|please|nova|(?:can|could|would|will) you|tell me|give me|find|"
    r"(?:do you|i need to|i want to|i'd like to) know|what do you get (?:if|when) you|what(?:'?s| is| does)?|"
    r"how much(?: is)?|(?:the )?(?:answer to|result of|value of)|calculate|calc|compute|evaluate|solve|"
    r"work out)\b[ ,:]*)*"
)
CLOSING = r"(?:[ ,.?=]|\b(?:please|thanks|thank you|for me|is|equals?|equal to|together))*$"
# Figures that more likely mean something else, unless the calculator was asked for, or "=" ends them.
IDIOMS = (
    r"24[/x]7(?:[/x]365)?|9/11|7[/-]11|20/20|10-4|[24]x4|\d{3,4}x\d{3,4}|(?:19|20)\d\d[-/]\d\d|"
    r"\d\d?/(?:19|20)\d\d|(?:\d|1[0-2])/(?:1[3-9]|2\d|3[01])|1\d\d(?:/| over )[6-9]\d|"
    r"(?P<month>\d\d?)/\d\d ?- ?(?P=month)/\d\d|"
    r"\d+(?:-\d+){2,}|.*(?<![\d.])\d{1,4}(?P<sign>[-/])\d\d?(?P=sign)\d.*"
)


class UnclearError(Exception):
    """The text is not wholly and unambiguously arithmetic."""


class Term(NamedTuple):
    """How part of the question was read. Nothing is computed until all of it has been read."""

    op: str
    text: str
    args: tuple["Term", ...] = ()
    number: str = ""


def need(condition: object) -> None:
    if not condition:
        raise UnclearError


def join(left: Term, op: str, right: Term) -> Term:
    if op != "^":
        shown = bracket(right) if op == "÷" and right.op in ("of", "off") else right.text
        return Term(op, f"{left.text} {op} {shown}", (left, right))
    return Term(op, f"{bracket(left)}^{bracket(right)}", (left, right))


def bracket(term: Term) -> str:
    return term.text if not term.args or term.op in ("()", *FUNCTIONS) else f"({term.text})"


def fraction(value: Fraction) -> Term:
    return Term("fraction", f"({value})", number=str(value))


class Parser:
    """Recursive descent, loosest binding first."""

    def __init__(self, tokens: list[str], spoken: bool) -> None:
        self.tokens, self.spoken, self.depth = [*tokens, "", "", ""], spoken, 0

    def take(self, *wanted: str) -> str:
        return self.tokens.pop(0) if self.tokens[0] in wanted else ""

    def question(self) -> Term:
        term = self.command(*VERBS[verb].split()) if (verb := self.take(*VERBS)) else self.sum()
        core = term
        while core.op in ("()", "negative", "%"):
            core = core.args[0]
        need(core.args and not self.tokens[0])  # a lone number asks nothing
        return term

    def command(self, op: str, *joiners: str) -> Term:
        terms = [self.signed()]
        while joiner := self.take(*joiners):
            if joiner == ",":
                self.take("and")
            terms.append(self.signed())
        need(len(terms) == 2 or (len(terms) > 2 and "," in joiners))
        need(terms[-1].op != "^" and (op in "×÷" or all(term.op != "%" for term in terms)))
        total, *rest = terms[::-1] if op == "-" else terms
        for term in rest:
            total = join(total, op, term)
        return total

    def sum(self) -> Term:
        left = self.product()
        while op := self.take("+", "-"):
            right = self.product()
            need(left.op != "%")
            if right.op == "%":  # "100 + 10%" is 110; in a longer sum nobody knows of what
                need(left.op not in ("+", "-") and self.tokens[0] in ("", ")"))
                right = join(right, "of", left)
            left = join(left, op, right)
        return left

    def product(self) -> Term:
        left = self.signed()
        while op := self.take("*", "/", "÷", "mod"):
            left = join(left, {"*": "×", "/": "÷"}.get(op, op), self.signed())
        return left

    def signed(self) -> Term:
        self.depth += 1
        need(self.depth <= MAX_DEPTH)
        if self.take("-"):
            term = self.signed()
            need(term.op not in ("%", "off"))
            need(not (self.spoken and term.op == "^"))  # -2^2 is -4, but "minus two squared" may be 4
            term = Term("negative", f"-{bracket(term)}", (term,))
        else:
            term = self.power()
        self.depth -= 1
        return term

    def last(self) -> Term:
        """An operand whose end speech does not mark, as in "square root of 9 plus 16"."""
        term = self.signed()
        need(self.tokens[0] not in ("+", "-", "*", "/", "÷", "mod"))
        return term

    def power(self) -> Term:
        term = self.atom()
        if self.take("!", "factorial"):
            term = Term("factorial", f"{bracket(term)}!", (term,))
        elif self.take("%"):
            term = Term("%", f"{bracket(term)}%", (term,))
        if op := self.take("of", "off"):
            need(term.op == "%" or (term.op == "fraction" and op == "of"))
            return join(term, op, self.last())
        if op := self.take("^", "raised"):
            return join(term, "^", self.signed() if op == "^" else self.last())
        return term

    def atom(self) -> Term:
        if self.take("("):
            term = self.sum()
            need(self.take(")"))
            return term if term.op == "%" else Term("()", f"({term.text})", (term,))
        if name := self.take(*CONSTANTS):
            return Term("constant", name, number=CONSTANTS[name])
        if name := self.take("√", *FUNCTIONS):
            if self.take("("):
                args = [self.sum()]
                while self.take(","):
                    args.append(self.sum())
                need(self.take(")"))
            else:
                self.take("of")
                args = [self.signed() if name == "√" else self.last()]
            name = name.replace("√", "sqrt")
            need(len(args) in FUNCTIONS[name])
            return Term(name, f"{name}({', '.join(arg.text for arg in args)})", tuple(args))
        if self.take("half"):
            return fraction(Fraction(1, 2))
        if re.fullmatch(r"[1-9]\d*/(?!0\d)\d+", self.tokens[0]):
            top, bottom = (Term("number", n, number=n) for n in self.tokens.pop(0).split("/"))
            return Term("fraction", f"({top.text}/{bottom.text})", (top, bottom))
        return self.quantity()

    def quantity(self) -> Term:
        """A number in figures or words: "2.5 million", "three quarters", "two and a half"."""
        start, count = list(self.tokens), self.scaled(10**15)
        words = start[: len(start) - len(self.tokens)]
        if self.tokens[0] == "and" and self.tokens[2].removesuffix("s") in PARTS:
            need(words[-1] not in SCALES)  # "a million and a half" is not 1,000,000.5
            self.take("and")
            part = self.quantity()
            need(part.op == "fraction" and Fraction(part.number) < 1)
            return fraction(count + Fraction(part.number))
        if self.tokens[0].removesuffix("s") in PARTS:
            word = self.tokens.pop(0)
            need(word.endswith("s") == (count != 1) and "and" not in words)  # "twenty fifth" is a place
            return fraction(count / PARTS[word.removesuffix("s")])
        text = words[0] if len(words) == 1 and not words[0].isalpha() else f"{decimal(count, MAX_LENGTH):f}"
        return Term("number", text, number=text)

    def scaled(self, limit: int) -> Fraction:
        """Each scale word multiplies what came before it, and what follows it must be smaller."""
        value, previous = self.small(), 1
        while previous < (scale := SCALES.get(self.tokens[0], 0)) < limit:
            self.tokens.pop(0)
            value, previous = value * scale, scale
            linked = self.tokens[0] == "and" and self.tokens[2].removesuffix("s") not in PARTS
            if self.tokens[linked] in SMALL | TENS:
                self.take("and")
                rest = self.scaled(scale)
                need(rest < scale)
                value += rest
        return value

    def small(self) -> Fraction:
        token = self.tokens.pop(0)
        if re.fullmatch(r"(?!0\d)\d*\.?\d+(?:e[-+]?\d{1,3})?", token):  # "007" is no quantity
            return Fraction(token)
        need(token in SMALL | TENS)
        value, digits = (SMALL | TENS)[token], ""
        if token in TENS and 0 < SMALL.get(self.tokens[0], 0) < 10:
            value += SMALL[self.tokens.pop(0)]
        if self.take("point"):
            while SMALL.get(self.tokens[0], 10) < 10:
                digits += str(SMALL[self.tokens.pop(0)])
            need(digits)
        return Fraction(f"{value}.{digits}0")


def lookalike(text: str, asked: bool) -> bool:
    """Whether this may be a date, phone number, range, score or idiom. `asked`: "what is" came first."""
    if re.fullmatch(IDIOMS, text):
        return True
    if pair := re.fullmatch(r"([\d.]+)( ?[-/] ?)([\d.]+)", text):
        a, sign, b = Fraction(pair[1]), pair[2], Fraction(pair[3])
        if sign == "/":
            split = a + b == 100 and a % 5 == 0 and min(a, b) >= 10
            return split or (not asked and ((a <= 31 and 1 <= b <= 12) or (a <= b == 100)))
        return (a <= b or not asked) if sign == "-" else (not asked and "-" in sign and 1900 <= a < b < 2100)
    return not asked and bool(
        re.fullmatch(r"\d+!|\([\d./-]+\)|[\d.%/e]+-[\d.%/-]+|(?:round|floor|exp|abs) \d+", text)
    )


def unwrap(message: str) -> str:
    """The arithmetic in a message, without courtesies, currency and thousands separators."""
    need(len(message) <= MAX_LENGTH)
    text = " ".join(message.lower().translate(str.maketrans(SIGNS)).replace("**", "^").split())
    body = re.sub(f"^{OPENING}", "", text)
    opening = text.removesuffix(body)
    ordered = re.search("calc|compute|evaluate|solve|work out|answer|result", opening) or "=" in body
    ordered = ordered or os.environ.get("NOVA_CALLED_BY") == "name"
    # "And minus 3" goes on from the last answer.
    need(not (re.search(r"\b(?:and|now)\b", opening) and re.match("minus|take away|-", body)))
    text = re.sub(CLOSING, "", body, count=1)
    text = re.sub(r"^how many times (?:does|can|will) (.+) (?:go|fit) into (.+)", r"divide \2 by \1", text)

    money = r"[$€£](?=\.?\d)|(?<=\d)[$€£](?!\d)|(?<=\w) (?:dollar|buck|euro)s?\b"
    kinds = {{"d": "$", "b": "$", "e": "€"}.get(m.strip()[0], m) for m in re.findall(money, text)}
    need(not kinds or (len(kinds) == 1 and not re.search(r"quarters|\d\.\d{3}\b", text)))  # €1.200
    if span := re.fullmatch(r"[$€£](\d+) - [$€£](\d+)|(\d+) - (\d+)%", text):  # a range, if it rises
        need(ordered or opening or int(span[1] or span[3]) > int(span[2] or span[4]))
    need(not re.search(rf"\d/\d+ (?:{'|'.join(SCALES)})", text))  # "1/2 million" is not 1 / 2,000,000
    text = re.sub(money, "", text)
    plain = re.sub(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?!,?\d)", lambda m: m[0].replace(",", ""), text)
    takes_two = re.search(r"(?:round|log|pow)\(", text)  # only there can "2,5" be two numbers
    need(plain == text if takes_two else not re.search(r"\d,\d", plain))
    text = plain
    need(not re.search(r"\b0x|\d% \d|\.\d+\.|\d\.(?!\d)|(?<![\d.])\.(?!\d)|\^[23] \^|[a-z]\.", text))
    need(ordered or not lookalike(text, asked=bool(re.search("what|how much", opening))))
    need(not text.endswith("!") or re.fullmatch(r"\d+!|\(.*\)!|.*!.*!", text))  # "3 + 4!" may just be keen
    return text


def parse(text: str) -> Term:
    spoken = bool(re.search(r"\b(?:of|by|over|to|from|and|sum|minus|negative|squared|cubed)\b", text))
    text = re.sub(r"(?<=[a-z]{2})-(?=[a-z]{3})", " ", text)  # twenty-one
    text = re.sub(r"\ban? (?=[\d.]+ ?(?:%|percent))", "", text)
    text = re.sub(r"\ban? (?=[a-z])", "one ", text)
    ordinal = rf"(?:raised )?to the (?:(\d+)(?:st|nd|rd|th)|({'|'.join(ORDINALS)}))\b(?: power)?"
    text = re.sub(ordinal, lambda m: f"^{m[1] or ORDINALS.index(m[2]) + 2} ", text)
    text = text.replace("squared", "^2 ").replace("cubed", "^3 ").replace("raised to the", "to the")
    text = re.sub(r"%(?= ?[\d(])", " mod ", text)
    text = re.sub(rf"(?<![a-z])(?:{'|'.join(PHRASES)})(?![a-z])", lambda m: f" {PHRASES[m[0]]} ", text)
    if not re.search(r"[/÷^]|mod|log|raised", text):  # people disagree on 6/2(1+2)
        text = re.sub(r"(?<=[\d)])\((?=\d+ ?[-+*])", "*(", text)
    # "1/2 divided by 1/4" holds two fractions; "8/4/2" and "2^1/2" hold none.
    token = r"\d*\.?\d+(?:e[-+]?\d+)?|log10|log2|[a-z]+|\S"
    if spoken or re.search("÷| / ", text):
        text = re.sub(r"\^ ?- ?", "^-", " ".join(text.split()))
        token = r"(?<![\^/√])(?<![\^√] )(?<!\^-)(?<!sqrt )(?<!mod )\d+/\d+(?![\d.e/!^])|" + token
    return Parser(re.findall(token, text), spoken).question()


def context(digits: int = 60) -> Context:
    return Context(digits, "ROUND_HALF_UP", -MAX_DIGITS, MAX_DIGITS, traps=[Overflow, Underflow])


def decimal(value: Fraction, digits: int = 60) -> Decimal:
    return context(digits).divide(value.numerator, value.denominator)


def power(base: Fraction, exponent: Fraction) -> tuple[Fraction, bool]:
    if abs(exponent) > 10**9:
        raise ValueError(TOO_BIG)
    if base == 0:
        return Fraction(0) ** exponent.numerator, True
    if base < 0 and (exponent.denominator % 2 == 0 or exponent.denominator > 99):
        raise ValueError("That root of a negative number is not a real number.")
    if exponent.denominator > 1:
        guess = Fraction(context().power(decimal(abs(base)), decimal(Fraction(1, exponent.denominator))))
        root = Fraction(decimal(guess, 50)).limit_denominator(10**20) * (-1 if base < 0 else 1)
        if exponent.denominator < 100 and root**exponent.denominator == base:
            return power(root, Fraction(exponent.numerator))
    elif max(abs(base.numerator), base.denominator).bit_length() * abs(exponent) <= 8 * MAX_DIGITS:
        return base**exponent.numerator, True
    sign = -1 if base < 0 and exponent.numerator % 2 else 1
    return sign * Fraction(context().power(decimal(abs(base)), decimal(exponent))), False


def apply(op: str, a: Fraction, b: Fraction = Fraction(0)) -> tuple[Fraction | int, bool]:
    """The result of one operation, and whether it is exact."""
    match op:
        case "^" | "pow" | "sqrt" | "cbrt":
            return power(a, {"sqrt": Fraction(1, 2), "cbrt": Fraction(1, 3)}.get(op, b))
        case "exp":
            return Fraction(context().exp(decimal(a))), a == 0
        case "ln" | "log" | "log2" | "log10":
            base = Fraction({"ln": CONSTANTS["e"], "log2": "2", "log10": "10"}.get(op, b))
            if a <= 0 or base <= 0 or base == 1:
                raise ValueError("A logarithm needs a positive number and a positive base other than 1.")
            value = Fraction(context().ln(decimal(a))) / Fraction(context().ln(decimal(base)))
            exact = abs(value) < 400 and base ** round(value) == a
            return round(value) if exact else value, exact
        case "factorial":
            if a < 0 or a.denominator > 1:
                raise ValueError("A factorial needs a whole number that is not negative.")
            if a > MAX_DIGITS:
                raise ValueError(TOO_BIG)
            return math.factorial(int(a)), True
        case "round":  # halves go away from zero, as taught at school
            if b.denominator > 1 or abs(b) > 20:
                raise ValueError("Round to a whole number of places, 20 at most.")
            step = Fraction(10) ** -int(b) * (-1 if a < 0 else 1)
            return math.floor(a / step + Fraction(1, 2)) * step, True
        case "÷" | "fraction" | "mod":
            return a % b if op == "mod" else a / b, True
    results: dict[str, Fraction | int] = {"+": a + b, "-": a - b, "×": a * b, "of": a * b, "off": b - a * b}
    results |= {"()": a, "negative": -a, "%": a / 100, "abs": abs(a), "floor": a // 1, "ceil": -(-a // 1)}
    return results[op], True


def drowned(op: str, values: tuple[Fraction, ...]) -> bool:
    """Whether what matters is smaller than the noise of an inexact value, as in 1 - exp(-200)."""
    tiny = Fraction(1, 10**24)
    if op in ("+", "-"):
        return 0 < min(map(abs, values)) < tiny * max(map(abs, values))
    centre = {"exp": 0, "ln": 1, "log": 1, "log2": 1, "log10": 1}.get(op)
    return centre is not None and any(0 < abs(value - centre) < tiny for value in values)


def evaluate(term: Term) -> tuple[Fraction, bool]:
    if not term.args:
        return Fraction(term.number), term.op != "constant"
    values, flags = zip(*map(evaluate, term.args), strict=True)
    if not all(flags) and term.op not in ("()", "×", "÷", "^"):
        # Drop the noise in the last digits, or floor(sqrt(2)^2) would be 1.
        if term.op in ("+", "-", "mod", "round", "floor", "ceil") and max(map(abs, values)) > 10**24:
            raise ValueError(INEXACT)
        values = tuple(Fraction(decimal(value, 48)) for value in values)
    result, exact = apply(term.op, *values)
    value = Fraction(result)
    if not (exact and all(flags)) and drowned(term.op, values):
        raise ValueError(INEXACT)
    if max(abs(value.numerator), value.denominator) >= 10**MAX_DIGITS:
        value, exact = Fraction(decimal(value)), False  # overflows if it is huge, and not merely long
    return value, exact and all(flags)


def run(expression: str) -> str | None:
    """Work out an expression such as "sqrt(2) * 3 / 4"."""
    try:
        term = parse(unwrap(expression))
    except (UnclearError, ValueError, Overflow):  # figures that are no number, such as "1.2.3-4"
        return None
    try:
        value, exact = evaluate(term)
        full = decimal(value, 200 if value.denominator == 1 else 30)
        exact = exact and Fraction(full) == value
        shown = full if exact else decimal(value, 12).normalize(context())
    except ZeroDivisionError:
        raise ValueError("Division by zero has no answer.") from None
    except (Overflow, Underflow):
        raise ValueError(TOO_BIG) from None
    if -12 <= shown.adjusted() < (200 if exact else 12):
        return f"{term.text} {'=' if exact else '≈'} {shown:f}"
    return f"{term.text} {'=' if exact else '≈'} {shown.normalize(context(200)):e}"


def check() -> None:
    assert run("calculate 15 * 7") == "15 × 7 = 105"
    assert run("0.1 + 0.2") == "0.1 + 0.2 = 0.3"
    assert run("what's 15% of 68?") == "15% of 68 = 10.2"
    assert run("square root of two") == "sqrt(2) ≈ 1.41421356237"
    assert run("what is 24/7") is None
