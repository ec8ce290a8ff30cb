import pytest

from conversation.need import stated_need


@pytest.mark.parametrize(
    "reply",
    [
        "I need a new tool for this. It hashes text.",
        "**I need a new tool for this.** It hashes text.",
        "Hmm. i NEED a *new* tool for this: it hashes text.",
        "_I need a new tool for this_\n\nIt hashes text.",
        "It hashes text, and I can't do that, so I need a new tool for this!",
        "It hashes text. I can't count words. I need a new tool for this.",
        "I think I need a new tool for this. It hashes text.",
    ],
)
def test_the_phrase_is_heard_in_any_case_or_emphasis(reply):
    assert "hashes text" in stated_need(reply)


@pytest.mark.parametrize(
    "reply",
    [
        'When stuck, I say "I need a new tool for this."',
        "The cue is “I need a new tool for this.”",
        "The cue is `I need a new tool for this.`",
        "> I need a new tool for this.",
        "```\nI need a new tool for this.\n```",
        "I don't think I need a new tool for this.",
        "Do I need a new tool for this? No.",
        "I doubt that I need a new tool for this.",
    ],
)
def test_a_quotation_is_no_need(reply):
    assert not stated_need(reply)
