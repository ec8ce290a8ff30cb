"""A web page as readable text."""

import re
import urllib.error
import urllib.request
from html.parser import HTMLParser
from string import punctuation
from urllib.parse import quote, urljoin, urlsplit

DESCRIPTION = "Fetch a web page as readable text."
TRIGGERS = ["http", "https", "www", "url", "website", "fetch", "link"]
EFFECTS = {"network": ["{url}"]}
TIMEOUT = 30

PAGE = 4500  # characters
MAX_BYTES = 5 * 2**20
UNREAD = {"script", "style", "noscript", "template", "svg", "nav", "footer", "select"}
BLOCK = re.compile(r"p|div|br|hr|tr|[uod]l|d[td]|li|h\d|pre|table|section|article|blockquote|title")


class Reader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.link, self.verbatim = "", False
        self.parts: list[str] = []
        self.unread: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in UNREAD:
            self.unread.append(tag)
        self.verbatim |= tag == "pre"
        if tag == "a" and not (href := dict(attrs).get("href") or "#").startswith(("#", "javascript:")):
            self.link = href
        marker = "#" * int(tag[1]) + " " if re.fullmatch(r"h[1-6]", tag) else "- " * (tag == "li")
        self.add(f"\n{marker}" if BLOCK.fullmatch(tag) else " | " * (tag in ("td", "th")))

    def handle_endtag(self, tag: str) -> None:
        if self.unread[-1:] == [tag]:
            self.unread.pop()
        self.verbatim &= tag != "pre"
        if tag == "a" and self.link:
            self.add(f" <{self.link}>" * (len(self.link) < 150))
            self.link = ""
        self.add("\n" * bool(BLOCK.fullmatch(tag)))

    def handle_data(self, data: str) -> None:
        if not self.verbatim:
            data = re.sub(r"\s+", " ", data)
            data = data.lstrip() if not self.parts or self.parts[-1][-1] in "\n " else data
        self.add(data)

    def add(self, text: str) -> None:
        if text and not self.unread:
            self.parts.append(text)


class SameHost(urllib.request.HTTPRedirectHandler):
    """Only the host that was asked for is granted, so a redirect to another is reported."""

    def redirect_request(self, req, fp, code, msg, headers, newurl):  # type: ignore[no-untyped-def]
        same = urlsplit(newurl)[:2] == urlsplit(req.full_url)[:2]
        return super().redirect_request(req, fp, code, msg, headers, newurl) if same else None


def readable(html: str) -> str:
    reader = Reader()
    reader.feed(html)
    reader.close()
    lines = (line.rstrip() for line in "".join(reader.parts).split("\n"))
    return "\n".join(line for line in lines if line.strip(" -|#"))


def run(url: str, offset: int = 0) -> str:
    parts = urlsplit(url.strip() if "://" in url else f"https://{url.strip()}")
    url = quote(parts._replace(netloc=parts.netloc.encode("idna").decode()).geturl(), safe=punctuation)
    request = urllib.request.Request(url, headers={"User-Agent": "Mozilla/5.0 (compatible; Nova)"})
    try:
        with urllib.request.build_opener(SameHost).open(request, timeout=25) as response:
            kind, charset = response.headers.get_content_type(), response.headers.get_content_charset("utf-8")
            if not re.search(r"^text/|json|xml", kind):
                raise ValueError(f"That address holds {kind}, not text. It needs a tool for that format.")
            data = response.read(MAX_BYTES + 1)
    except urllib.error.HTTPError as error:
        if target := error.headers.get("Location"):
            raise ValueError(f"The page has moved to {urljoin(url, target)}. Fetch that.") from None
        raise ValueError(f"The answer was {error.code} {error.reason}. Check the address.") from None
    if len(data) > MAX_BYTES:
        raise ValueError(f"The page is over the limit of {MAX_BYTES:,} bytes. Fetch a smaller one.")
    text = data.decode(charset, errors="replace").lstrip("\ufeff")
    text, end = readable(text) if "html" in kind else text, offset + PAGE
    more = f"\n[{len(text):,} characters in all: web_fetch with offset={end}.]" * (end < len(text))
    return text[offset:end] + more or "(There is no text there.)"


def check() -> None:
    page = "<script>x()</script><h1>Tea</h1><p>Hot &amp;\n <a href='/milk'>milky</a></p><nav>Home</nav>"
    assert readable(page) == "# Tea\nHot & milky </milk>"
