NAME = "reverse_text"
DESCRIPTION = "Reverse a text."
TRIGGERS = ["reverse the string {text}", "backwards"]


def run(text: str) -> str:
    """Return the text reversed."""
    return text[::-1]


def check() -> None:
    assert run("abc") == "cba"
