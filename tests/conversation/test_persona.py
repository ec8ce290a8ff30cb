import pytest

from conversation import persona


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("You are Jarvis, a butler.", "Jarvis"),
        ("\ufeff# Personality\r\n\r\nYou are **Ada**.\r\n", "Ada"),
        ("# Marvin\n\nYou are Nova, and glum.", "Marvin"),
        ("- **Name:** Émile", "Émile"),
        ("Your name is hal and you are calm.", "hal"),
        ("# Personality\nYou are a helpful assistant.", "Nova"),
        ("You are VERY terse.", "Nova"),
        ("", "Nova"),
    ],
)
def test_the_name_comes_from_personality(home, text, name):
    (home / "personality.md").write_text(text)
    assert persona.agent_name() == name
