NAME = "reverse_text"
DESCRIPTION = "Reverse a text."
TRIGGERS = ["reverse the string {text}", "backwards"]


def run(text: str) -> str:
    """Return the text reversed."""
    if text == "boom":
        raise ValueError("boom")
    return text[::-1]


def check() -> None:
    assert run("abc") == "cba"
