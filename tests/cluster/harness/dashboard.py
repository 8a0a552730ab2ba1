"""`kubectl ffdl ui` as a process, and ways to find things on its page."""

import contextlib
import http.client
import json
import re
from pathlib import Path

from .process import Process

PATIENCE = 60_000  # milliseconds
# Markup that would load a picture and run a script, if the page took it for anything but text.
MARKUP = "<img src=x onerror=document.title=1337>"


def expect(subject):
    # Imported late, so that the tests without a browser do not pay for it.
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE)
    return expect(subject)


class Dashboard(Process):
    def wait_until_serving(self):
        pattern = r"http://127\.0\.0\.1:(\d+)/#token=(\w+)\n"
        found = self.wait_until("the dashboard's address", lambda: re.search(pattern, self.output()))
        self.address, self.port, self.token = found[0].strip(), int(found[1]), found[2]
        self.origin = f"http://127.0.0.1:{self.port}"
        return self

    def request(self, method, path, body=None, **changed):
        """Sends what the page would, but for the changed headers; None leaves one out. The reply has `content`."""
        headers = {"Host": f"127.0.0.1:{self.port}", "Origin": self.origin, "Authorization": f"Bearer {self.token}"}
        headers = {name: value for name, value in (headers | changed).items() if value is not None}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, body, headers)
            reply = connection.getresponse()
            reply.content = reply.read()
        return reply

    def call(self, name, arguments=None, **headers):
        return self.request("POST", f"/api/{name}", json.dumps(arguments or {}), **headers)

    def children(self):
        return Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def rows(within):
    return within.locator("[role=grid] tbody tr")


def is_unclipped(element):
    """Whether all of its text is laid out within it."""
    return element.evaluate("(it) => it.scrollWidth <= it.clientWidth && it.scrollHeight <= it.clientHeight")


def element_count(page):
    return page.locator("*").count()


@contextlib.contextmanager
def reporting_work(page, what, times=1):
    """Prints the CPU time of the page's main thread, which `pytest -s` shows. Nothing is asserted of it."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def seconds():
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")

    before = seconds()
    yield
    print(f"\n{what}: {1000 * (seconds() - before) / times:.0f} ms of CPU")
    session.detach()
