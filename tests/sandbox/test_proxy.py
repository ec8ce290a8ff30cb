"""Every name resolves to 127.0.0.1 here, where the test's own servers listen."""

import socket

import pytest

from sandbox import proxy

GET = "return urllib.request.urlopen('http://{host}/page?q=1').read()"
CONNECT = """
import http.client
tunnel = http.client.HTTPConnection(os.environ['https_proxy'].removeprefix('http://'))
tunnel.set_tunnel('{host}')
tunnel.request('GET', '/page?q=1')
return tunnel.getresponse().read()
"""
both = pytest.mark.parametrize("fetch", [GET, CONNECT], ids=["GET", "CONNECT"])


@both
def test_only_the_granted_host_and_port_is_reached(fetch, kernel, run, site):
    granted, other = site(), site()
    effects = {"network": [granted.host]}
    assert run(fetch.format(host=granted.host), effects).text == "served"
    for host in (other.host, f"site.test:{granted.server_port}"):
        assert f"denied network access to {host}" in run(fetch.format(host=host), effects).text
    assert (granted.seen, other.seen) == ([(granted.host, "/page?q=1")], [])


@both
def test_a_name_that_leads_to_a_private_address_needs_that_address_granted(fetch, run, site):
    server = site()
    name = f"site.test:{server.server_port}"
    assert "is private" in run(fetch.format(host=name), {"network": [name]}).text and not server.seen
    assert run(fetch.format(host=name), {"network": [name, server.host]}).text == "served"


def test_only_a_granted_name_is_resolved_and_only_once(run, site, monkeypatch):
    server, asked = site(), []
    monkeypatch.setattr(proxy, "resolve", lambda host, port: asked.append(host) or ["127.0.0.1"])
    monkeypatch.setattr(proxy, "is_public", lambda address: True)
    for name in ("leak.site.test", "site.test"):
        run(GET.format(host=f"{name}:{server.server_port}"), {"network": [f"site.test:{server.server_port}"]})
    assert asked == ["site.test"] and len(server.seen) == 1


@pytest.mark.parametrize("granted", [False, True])
def test_a_redirect_is_checked_like_any_request(granted, run, site):
    first, second = site(), site()
    hosts = [first.host] + [second.host] * granted
    run(f"urllib.request.urlopen('{first.url}to/{second.url}')", {"network": hosts})
    assert bool(second.seen) == granted


def test_an_http_error_is_no_denial(run):
    result = run("raise urllib.request.HTTPError('http://site.test/', 404, 'Not Found', None, None)")
    assert "404" in result.text and not result.denials


def exchange(request, server, half_close=False):
    listener = socket.create_server(("127.0.0.1", 0))
    running = proxy.Proxy(listener, {server.server_address})
    with socket.create_connection(listener.getsockname(), 20) as client, client.makefile("rb") as replies:
        client.sendall(request.encode())
        if half_close:
            client.shutdown(socket.SHUT_WR)
        reply = replies.read()
    running.close()
    return reply


@pytest.mark.parametrize("half_close", [False, True])
def test_the_host_header_is_the_checked_host(half_close, site):
    server = site()
    reply = exchange(f"GET {server.url} HTTP/1.1\r\nHost: other.test\r\n\r\n", server, half_close)
    assert reply.endswith(b"served") and server.seen == [(server.host, "/")]


@pytest.mark.parametrize(
    "line", ["", "GET / HTTP/1.1", "CONNECT site.test:x HTTP/1.1", "GET http://[ HTTP/1.1"]
)
def test_a_malformed_request_is_answered_with_an_error(line, site):
    server = site()
    assert exchange(f"{line}\r\n\r\n", server)[9:12] in (b"403", b"502") and not server.seen


def test_which_addresses_count_as_public():
    """Nothing connects to these; they are only classified."""
    private = (
        "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255"
    )
    private += (
        " :: ::1 fe80::1%lo fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::10.0.0.1"
    )
    assert not list(filter(proxy.is_public, private.split()))
    assert all(map(proxy.is_public, ["11.1.2.3", "2600::1", "::ffff:11.1.2.3", "64:ff9b::b01:203"]))
