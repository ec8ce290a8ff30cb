"""An `npx` server, installed by the real npm from a registry on loopback."""

import io
import json
import shutil
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from driver import YES
from index import repack

SERVER = """\
const answers = {
  "initialize": p => ({protocolVersion: p.protocolVersion, capabilities: {tools: {}},
                       serverInfo: {name: "echo", version: "1"}}),
  "tools/list": () => ({tools: [{name: "say", description: "Echo.", inputSchema: {type: "object"}}]}),
  "tools/call": () => ({content: [{type: "text", text: process.argv[2]}]}),
};
require("readline").createInterface({input: process.stdin}).on("line", line => {
  const {id, method, params} = JSON.parse(line);
  const reply = answers[method] ? {result: answers[method](params)} : {error: {code: -32601, message: "no"}};
  if (id !== undefined) console.log(JSON.stringify({jsonrpc: "2.0", id, ...reply}));
});
"""


@pytest.fixture
def registry(tmp_path, settings, need):
    need(shutil.which("npm"), "npm")
    (folder := tmp_path / "registry").mkdir()
    repack("mcp", folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as web:
        url = f"http://127.0.0.1:{web.server_port}"
        package = {"name": "echo-server", "version": "1.2.3", "bin": {"echo-server": "main.js"}}
        package["scripts"] = {"postinstall": f"touch {tmp_path}/script-ran"}
        with tarfile.open(folder / "echo.tgz", "w:gz") as packed:
            for name, text in (("package.json", json.dumps(package)), ("main.js", SERVER)):
                entry = tarfile.TarInfo(f"package/{name}")
                entry.size = len(text)
                packed.addfile(entry, io.BytesIO(text.encode()))
        versions = {"1.2.3": package | {"dist": {"tarball": f"{url}/echo.tgz"}}}
        listed = {"name": "echo-server", "dist-tags": {"latest": "1.2.3"}, "versions": versions}
        (folder / "echo-server").write_text(json.dumps(listed))
        settings(PIP_NO_INDEX=1, PIP_FIND_LINKS=folder, PIP_CONFIG_FILE="/dev/null")
        settings(npm_config_registry=url, NPM_CONFIG_REGISTRY=url, npm_config_update_notifier="false")
        threading.Thread(target=web.serve_forever, daemon=True).start()
        yield
        web.shutdown()


def test_it_is_pinned_on_a_card_and_its_install_script_never_runs(registry, agent, user, tmp_path):
    user.answers, nova = [YES] * 3, agent()
    nova.servers.add("echo", "npx -y echo-server hello")
    assert dict(user.cards[-1].rows)["Installs"] == "echo-server@1.2.3"
    assert nova.call(nova.registry.get("echo_say"), {}).text == "hello"
    assert not (tmp_path / "script-ran").exists()
