"""The HTTP client under both wire formats, with bounds on a reply and its failures put into words."""

import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import httpx2

from models import faults
from models.providers import Model, is_loopback

MAX_BYTES = 32 * 2**20
MAX_SECONDS = 3600.0
CONNECT_SECONDS = 10.0


class _Bounded(httpx2.SyncByteStream):
    """The timeout covers each read, so a server that never stops sending needs a bound of its own."""

    def __init__(self, inner: httpx2.SyncByteStream) -> None:
        self.inner = inner

    def __iter__(self) -> Iterator[bytes]:
        size, deadline = 0, time.monotonic() + MAX_SECONDS
        for chunk in self.inner:
            size += len(chunk)
            if size > MAX_BYTES or time.monotonic() > deadline:
                raise faults.endless()
            yield chunk

    def close(self) -> None:
        self.inner.close()


def _bound(response: httpx2.Response) -> None:
    assert isinstance(response.stream, httpx2.SyncByteStream)
    response.stream = _Bounded(response.stream)


def _connect_briefly(request: httpx2.Request) -> None:
    # A model may think for minutes, but a host that takes that long to pick up is down.
    timeout = request.extensions["timeout"]
    timeout["connect"] = min(timeout["connect"] or CONNECT_SECONDS, CONNECT_SECONDS)


def unused_tls() -> ssl.SSLContext:
    """For clients that insist on a context but make no TLS connection. It loads no certificates."""
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@lru_cache(maxsize=16)
def client(url: str) -> httpx2.Client:
    return httpx2.Client(
        verify=unused_tls() if url.startswith("http://") else True,
        trust_env=not is_loopback(url),  # a proxy cannot reach this machine's loopback
        event_hooks={"request": [_connect_briefly], "response": [_bound]},
    )


@contextmanager
def explained(model: Model, timeout: float) -> Iterator[None]:
    """Turn failures into faults. Their own texts are left out, as they may quote a header."""
    try:
        yield
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError):
        host = httpx2.URL(model.url).netloc.decode() or "its port"
        advice = "Start its server." if model.self_hosted else "Check the network connection."
        raise faults.Fault("down", f"cannot be reached at {host}", advice) from None
    except httpx2.TimeoutException:
        advice = "Try again, or raise NOVA_MODEL_TIMEOUT."
        raise faults.Fault("down", f"was silent for {timeout:g} s", advice) from None
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol, ImportError):
        # httpx2 raises ImportError for a SOCKS proxy.
        advice = "Check its address and any proxy variable: each starts with http:// or https://."
        raise faults.Fault("account", "has an address that cannot be used", advice) from None
    except (httpx2.HTTPError, OSError):
        raise faults.broken() from None
    except (ValueError, TypeError, AttributeError, LookupError, RecursionError):
        # What reading JSON of the wrong shape raises, in the SDK as here.
        raise faults.Fault("busy", "sent a reply that could not be read") from None
