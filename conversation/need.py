"""Noticing that a reply asks for a new tool."""

import re

_PHRASE = re.compile(r"\bI\s+need\s+a\s+new\s+tool\s+for\s+this\b", re.IGNORECASE)
_EMPHASIS = re.compile(r"(?<!\w)[*_]{1,3}(?=\w)|(?<=[\w.!])[*_]{1,3}(?!\w)")
_REPORTING = re.compile(
    r"(\b(say|says|said|saying|phrase|words|reply with)[:,]?|\b(if|when|whether|doubt|do|would)"
    r"|(not|n['’]t) (think|believe|sure))( that)? *$",
    re.IGNORECASE,
)


def stated_need(reply: str) -> str:
    """The reply as a description of the tool, if it says the phrase as its own; else nothing."""
    text, fenced = _EMPHASIS.sub("", reply), False
    own = []
    for line in text.split("\n"):
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        if not fenced and not line.lstrip().startswith(">"):
            own.append(line)
    text = "\n".join(own)
    for match in _PHRASE.finditer(text):
        before = text[max(0, match.start() - 400) : match.start()].rpartition("\n")[2]
        quoted = before.count('"') % 2 or before.count("`") % 2 or before.count("“") > before.count("”")
        if not (quoted or before.endswith(("'", "‘", "«")) or _REPORTING.search(before)):
            return (
                " ".join(f"{text[: match.start()]} {text[match.end() :].lstrip('.!:')}".split())
                or "(see the request)"
            )
    return ""
