"""Headless Chromium with axe-core, driven through the DevTools protocol on a pair of pipes."""

from __future__ import annotations

import base64
import json
import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote, urlsplit

DEFAULT_WIDTH, HEIGHT = 1280, 800
# Chromium's own sandbox cannot start within mini-ork's, which is what confines it.
FLAGS = """--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --no-proxy-server
    --disable-background-networking --disable-component-update --disable-sync
    --disable-dev-shm-usage --remote-debugging-pipe"""
VIOLATIONS = """axe.run().then(found => found.violations.flatMap(rule => rule.nodes.map(node => (
    {rule: rule.id, impact: node.impact, help: rule.help, selector: node.target.flat().join(' ')}))))"""
REPRODUCES = """async (rule, selector) => {
    const elements = [...document.querySelectorAll(selector)];
    if (!elements.length) return 'no element has that selector';
    if (!axe.getRules().some(known => known.ruleId === rule)) return 'axe-core has no such rule';
    const found = await axe.run({runOnly: [rule], elementRef: true});
    const faulty = found.violations.flatMap(violation => violation.nodes.map(node => node.element));
    return elements.every(element => faulty.includes(element)) ? '' : 'the rule holds there';
}"""
OUTLINE = """(selector, outline) => {
    const element = document.querySelector(selector);
    if (element) { element.style.outline = outline; element.scrollIntoView({block: 'center'}); }
}"""


class PageError(Exception):
    pass


def find_chromium() -> str | None:
    # Debian's launcher reads /etc/chromium.d, which the sandbox does not show.
    names = [
        "/usr/lib/chromium/chromium",
        "chromium",
        "chromium-browser",
        "google-chrome",
    ]
    return next(filter(None, map(shutil.which, names)), None)


def find_axe() -> Path | None:
    prefixes = [Path(entry).parent / "lib" for entry in os.get_exec_path()]
    folders = [
        Path("node_modules"),
        *(it / "node_modules" for it in prefixes),
        Path("/usr/share/nodejs"),
    ]
    folders += map(
        Path, filter(None, os.environ.get("NODE_PATH", "").split(os.pathsep))
    )
    return next(
        (file for it in folders if (file := it / "axe-core/axe.min.js").is_file()), None
    )


class Files(SimpleHTTPRequestHandler):
    """Serves the page's own directory too, for a site whose links start at its root."""

    def translate_path(self, path: str) -> str:
        file = super().translate_path(path)
        page = Path(urlsplit(self.headers.get("Referer", "")).path.lstrip("/"))
        nearby = (
            super(Files, self).translate_path(f"/{it}{path}") for it in page.parents
        )
        return (
            file
            if Path(file).exists()
            else next((it for it in nearby if Path(it).exists()), file)
        )

    def log_message(self, format: str, *args: object) -> None:
        pass


class Browser:
    def __init__(self, send: IO[bytes], receive: IO[bytes], site: str) -> None:
        self.send, self.receive, self.site = send, receive, site
        self.unread, self.last_id, self.session = b"", 0, ""
        self.events: list[dict[str, Any]] = []
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call(
            "Target.attachToTarget", targetId=target, flatten=True
        )["sessionId"]
        self.call("Page.enable")

    def next_message(self) -> dict[str, Any]:
        while b"\0" not in self.unread:
            chunk = self.receive.read(1 << 16)
            if not chunk:
                raise OSError("Chromium has stopped")
            self.unread += chunk
        text, _, self.unread = self.unread.partition(b"\0")
        message: dict[str, Any] = json.loads(text)
        return message

    def call(self, method: str, **params: object) -> dict[str, Any]:
        self.last_id += 1
        request = {"id": self.last_id, "method": method, "params": params}
        request |= {"sessionId": self.session} if self.session else {}
        self.send.write(json.dumps(request).encode() + b"\0")
        self.send.flush()
        while (message := self.next_message()).get("id") != self.last_id:
            self.events.append(message)
        if "error" in message:
            raise PageError(message["error"]["message"])
        result: dict[str, Any] = message["result"]
        return result

    def evaluate(self, code: str, *args: str) -> Any:
        code = f"({code})(...{json.dumps(args)})" if args else code
        result = self.call(
            "Runtime.evaluate", expression=code, awaitPromise=True, returnByValue=True
        )
        if "exceptionDetails" in result:
            raise PageError(
                result["result"].get("description", "it throws").splitlines()[0]
            )
        return result["result"].get("value")

    def open(self, page: str, width: int) -> None:
        """A file of the repository or a local service, since any other page could be made to order."""
        parts = urlsplit(page)
        is_local = parts.scheme == "http" and parts.hostname in {
            "localhost",
            "127.0.0.1",
        }
        is_file = Path(page).suffix in {".html", ".htm"} and Path(page).is_file()
        if not is_local and not (
            is_file and Path(page).resolve().is_relative_to(Path.cwd())
        ):
            raise PageError(
                "it is neither an HTML file of the repository nor an http://localhost URL"
            )
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=HEIGHT,
            deviceScaleFactor=1,
            mobile=False,
        )
        for url in ["about:blank", page if is_local else f"{self.site}/{quote(page)}"]:
            self.events.clear()
            if error := self.call("Page.navigate", url=url).get("errorText"):
                raise PageError(f"it does not load: {error}")
            while all(
                event.get("method") != "Page.loadEventFired" for event in self.events
            ):
                self.events.append(self.next_message())
        status = self.evaluate(
            "performance.getEntriesByType('navigation')[0].responseStatus"
        )
        if status != 200:
            raise PageError(f"it answers with {status}")
        self.evaluate(Path(str(find_axe())).read_text() + ";0")

    def violations(self) -> list[dict[str, str]]:
        found: list[dict[str, str]] = self.evaluate(VIOLATIONS)
        return found

    def why_not(self, rule: str, selector: str) -> str:
        """Empty if every element at `selector` breaks `rule`."""
        return str(self.evaluate(REPRODUCES, rule, selector))

    def screenshot(self, selector: str) -> bytes:
        self.evaluate(OUTLINE, selector, "4px solid red")
        image = self.call("Page.captureScreenshot")["data"]
        self.evaluate(OUTLINE, selector, "")
        return base64.b64decode(image)


@contextmanager
def browser() -> Iterator[Browser]:
    with ExitStack() as stack:
        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory="."))
        stack.callback(server.server_close)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        profile = tempfile.mkdtemp()
        stack.callback(shutil.rmtree, profile, ignore_errors=True)
        # Chromium reads the protocol from descriptor 3, and writes it to 4.
        launch = [
            "sh",
            "-c",
            'exec "$@" 3<&0 4>&1 >/dev/null 2>&1 </dev/null',
            "sh",
            str(find_chromium()),
        ]
        argv = [*launch, *FLAGS.split(), f"--user-data-dir={profile}"]
        process = stack.enter_context(
            subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        )
        stack.callback(process.kill)
        assert process.stdin and process.stdout
        receive = stack.enter_context(
            open(process.stdout.fileno(), "rb", buffering=0, closefd=False)
        )
        yield Browser(process.stdin, receive, f"http://127.0.0.1:{server.server_port}")
