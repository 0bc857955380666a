"""A real Chromium, driven through the DevTools protocol over a pair of pipes."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress

import pytest

from support.projects import until

_FLAGS = """--headless --disable-gpu --disable-quic --disable-background-networking --disable-component-update
    --disable-sync --no-first-run --remote-debugging-pipe"""


class Browser:
    def __init__(self, process):
        self._process, self._unread, self._sent, self._session = process, b"", 0, {}
        self.events = []
        page = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **page, flatten=True)
        for domain in ("Network", "Log", "Runtime"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        self._sent += 1
        message = {"id": self._sent, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._read()).get("id") != self._sent:
            self.events.append(reply)
        assert "error" not in reply, reply
        return reply["result"]

    def _read(self):
        while b"\0" not in self._unread:
            more = self._process.stdout.read1()
            assert more, "Chromium has ended"
            self._unread += more
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def value(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def visit(self, file, width=1280, height=900):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.call("Page.navigate", url=file.as_uri())
        until(lambda: self.value("[location.href, document.readyState]") == [file.as_uri(), "complete"])

    def told(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]


@contextmanager
def open_browser(profile):
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    # Chromium reads descriptor 3 and writes 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", program, *_FLAGS.split()]
    if os.geteuid() == 0:
        command.append("--no-sandbox")  # As root, Chromium won't start with its sandbox.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, f"--user-data-dir={profile}"], start_new_session=True, **pipes) as process:
        try:
            yield Browser(process)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
