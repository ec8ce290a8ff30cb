"""Web search through Brave's API: https://api-dashboard.search.brave.com/api-reference/web/search/get"""

import html
import json
import os
import urllib.error
import urllib.request
from typing import Any
from urllib.parse import urlencode

DESCRIPTION = "Search the web."
TRIGGERS = ["search", "look up", "google", "news", "latest"]
ENDPOINT = "https://api.search.brave.com/res/v1/web/search"
EFFECTS = {"network": [ENDPOINT], "secrets": ["BRAVE_API_KEY"]}
TIMEOUT = 20

COUNT = 6


def run(query: str, page: int = 1) -> str:
    if not query.strip() or len(query) > 400 or len(query.split()) > 50 or not 1 <= page <= 10:
        raise ValueError("A query takes up to 400 characters and 50 words, and page is from 1 to 10.")
    fields = {"q": query, "count": COUNT, "offset": page - 1, "text_decorations": "false"}
    headers = {"Accept": "application/json", "X-Subscription-Token": os.environ["BRAVE_API_KEY"]}
    request = urllib.request.Request(f"{ENDPOINT}?{urlencode(fields)}", headers=headers)
    try:
        with urllib.request.urlopen(request, timeout=15) as response:
            return listed(json.load(response), page)
    except urllib.error.HTTPError as error:
        advice = "Check BRAVE_API_KEY in .env" if error.code in (401, 403, 422) else "Try again later"
        raise ValueError(f"Brave answered {error.code} {error.reason}. {advice}.") from None


def listed(answer: dict[str, Any], page: int) -> str:
    entries = [
        f"{html.unescape(each['title'])}\n{each['url']}\n{html.unescape(each.get('description') or '')[:400]}"
        for each in (answer.get("web") or {}).get("results", [])
    ]
    if entries and page < 10 and (answer.get("query") or {}).get("more_results_available"):
        entries.append(f"[There are more: brave_search with page={page + 1}.]")
    return "\n\n".join(entries) or "No results."


def check() -> None:
    result = {"title": "Tea &amp; milk", "url": "https://example.com", "description": "Hot."}
    assert listed({"web": {"results": [result]}}, 1) == "Tea & milk\nhttps://example.com\nHot."
    assert listed({}, 1) == "No results."
