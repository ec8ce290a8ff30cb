"""The ways of saying remember, forget and recall that need no model. Anything doubtful is left to one."""

import re

_POLITE = r"(?:(?:please|nova|hey|and|also|ok|okay),? ){0,3}"
_PHRASES = {
    "remember": _POLITE + r"remember(?: that[:,]? |: ?| this: ?| (?=I |my \S+ (?:\S+ \S|.*:)))(.*[^?])",
    "forget": _POLITE + r"forget(?: that|:| about| the fact that)? (.*[^?])",
    "browse": r"(?:what do you remember|recall)(?: about me)?[?.]?()",
    "search": r"what do you remember about (.+?)[?.]?",
    "recall": r"recall(?: about)? (.+?)[?.]?",
}
_MORE_THAN_A_FACT = re.compile(
    r"^remember that (?:one )?(?:time|day|night|thing) (?:we|i|you|when)\b|^remember my .* for (?:next time|later)"
    r"|(?:[.;!]|\b(?:and|then)) (?:(?:now|also|then|please),? )*"
    r"(?:(?:tell|show|give|remind|help) me|(?:can|could|would) you|remember that|forget that)\b",
    re.IGNORECASE,
)


def understand(message: str) -> tuple[str, str]:
    """A key of `_PHRASES` and the words that it is about; or two empty strings."""
    message = " ".join(message.split())
    for verb, pattern in _PHRASES.items():
        if match := re.fullmatch(pattern, message, re.IGNORECASE):
            return ("", "") if _MORE_THAN_A_FACT.search(message) else (verb, match[1])
    return "", ""
