"""A confined program that stays up and answers one request after another."""

import json
from typing import Any

from sandbox.grants import Grants
from sandbox.jail import Jail, Stopped
from sandbox.proxy import Proxy


class Service:
    """`source` defines run(), which speaks on the worker's channel, and speaks first."""

    def __init__(self, source: str, arguments: dict[str, Any], grants: Grants, timeout: float) -> None:
        self.jail, self.proxy, self.timeout = Jail(grants), None, timeout
        try:
            self.jail.wait_until_ready()
            self.proxy = Proxy(self.jail.listener, grants.hosts) if self.jail.listener else None
            self.jail.begin(source=source, arguments=arguments)
        except BaseException:
            self.close()
            raise
        self.ask()

    def ask(self, **request: Any) -> Any:
        """Whatever goes wrong ends the program, so that no late answer is taken for the next one."""
        try:
            if request:
                self.jail.send(**request)
            outcome, _, text = self.jail.reply(self.timeout)
            if outcome != "ok":
                denied = "".join(f" Nova denied {each}." for each in self.proxy.denials) if self.proxy else ""
                raise Stopped(text.rpartition("\nat line ")[0].removeprefix("RuntimeError: ") + denied)
            return json.loads(text)
        except BaseException as error:
            self.close()
            if isinstance(error, ValueError | RecursionError):
                raise Stopped("It sent a reply that Nova cannot read.") from None
            raise

    def close(self) -> None:
        if self.proxy:
            self.proxy.close()
        self.jail.close()
