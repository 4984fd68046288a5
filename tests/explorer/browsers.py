"""One small interface to a tab, in Chromium through Playwright and in Firefox through WebDriver BiDi.

Playwright drives only its own build of Firefox, and not the one that a system installs.
"""

import itertools
import json
import shutil
import subprocess
import time
from contextlib import contextmanager

import websocket

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
BROWSERS = ["chromium", *["firefox"] * bool(FIREFOX)]

FIND = """const find = (selector, text) => [...document.querySelectorAll(selector)]
  .find((node) => text === null || node.textContent === text);"""


class Tab:
    """A subclass has `visit`, `run`, `point` and `press`, and gathers the page's errors in `faults`."""

    def open(self, file, width=1100):
        self.visit(file.as_uri(), width, 1100)
        self.run("async () => { for (const _ of [0, 1]) await new Promise(requestAnimationFrame); }")
        return self

    def each(self, selector, function="(node) => node.textContent"):
        return self.run(f"(selector) => [...document.querySelectorAll(selector)].map({function})", selector)

    def text(self, selector):
        [text] = self.each(selector)
        return text

    def place(self, selector, text=None):
        """The middle of the first element that matches, once it has been scrolled into view."""
        return self.run(
            f"""([selector, text]) => {{ {FIND}
                const node = find(selector, text);
                node.scrollIntoView({{ block: "nearest" }});
                const box = node.getBoundingClientRect();
                return [box.x + box.width / 2, box.y + box.height / 2];
            }}""",
            [selector, text],
        )

    def click(self, selector, text=None):
        self.point(*self.place(selector, text), click=True)

    def fill(self, label, value):
        """Give a control a value; a list, that of the option with this text."""
        self.run(
            """([label, value]) => {
                const node = document.querySelector(`[aria-label="${label}"]`);
                node.value = [...(node.options ?? [])].find(({ text }) => text === value)?.value ?? value;
                for (const type of ["input", "change"]) node.dispatchEvent(new Event(type));
            }""",
            [label, str(value)],
        )

    @property
    def step(self):
        return self.each("[aria-label=Step]", "(slider) => slider.valueAsNumber")[0]


class Chromium(Tab):
    def __init__(self, browser, **options):
        self.page, self.faults = browser.new_context(offline=True, **options).new_page(), []
        for event in ("pageerror", "console"):
            self.page.on(event, lambda fault: self.faults.append(str(fault)))

    def visit(self, address, width, height):
        self.page.set_viewport_size({"width": width, "height": height})
        self.page.goto(address)

    def run(self, function, argument=None):
        return self.page.evaluate(function, argument)

    def point(self, x, y, click=False):
        (self.page.mouse.click if click else self.page.mouse.move)(x, y)

    def press(self, key):
        self.page.keyboard.press(key)


KEYS = {"Backspace": 0x03, "Tab": 0x04, "Enter": 0x07, "End": 0x10, "Home": 0x11}
KEYS |= {"ArrowLeft": 0x12, "ArrowUp": 0x13, "ArrowRight": 0x14}


class Firefox(Tab):
    def __init__(self, socket):
        self.socket, self.numbers, self.faults = socket, itertools.count(), []
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": next(self.numbers), "method": method, "params": params}))
        while (answer := json.loads(self.socket.recv()))["type"] == "event":
            self.faults.append(answer["params"]["text"])
        assert answer["type"] == "success", answer
        return answer["result"]

    def visit(self, address, width, height):
        size = {"width": width, "height": height}
        self.send("browsingContext.setViewport", context=self.context, viewport=size)
        self.send("browsingContext.navigate", context=self.context, url=address, wait="complete")

    def run(self, function, argument=None):
        call = f"(async () => JSON.stringify(await ({function})({json.dumps(argument)}) ?? null))()"
        answer = self.send(
            "script.evaluate", expression=call, target={"context": self.context}, awaitPromise=True
        )
        assert answer["type"] == "success", answer["exceptionDetails"]["text"]
        return json.loads(answer["result"]["value"])

    def act(self, kind, *actions):
        source = {"type": kind, "id": kind, "actions": actions}
        self.send("input.performActions", context=self.context, actions=[source])

    def point(self, x, y, click=False):
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp") if click]
        self.act("pointer", {"type": "pointerMove", "x": round(x), "y": round(y)}, *presses)

    def press(self, key):
        self.act("key", *({"type": kind, "value": chr(0xE000 + KEYS[key])} for kind in ("keyDown", "keyUp")))


@contextmanager
def firefox(profile):
    """A Firefox of the caller's own, which listens on loopback and is otherwise offline."""
    (profile / "user.js").write_text('user_pref("network.dns.disabled", true);')
    command = [FIREFOX, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            file, deadline = profile / "WebDriverBiDiServer.json", time.monotonic() + 120
            while not (file.exists() and file.stat().st_size):
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.1)
            address = f"ws://127.0.0.1:{json.loads(file.read_text())['ws_port']}/session"
            yield Firefox(
                websocket.create_connection(address, 120, suppress_origin=True, http_no_proxy=["127.0.0.1"])
            )
        finally:
            process.terminate()
