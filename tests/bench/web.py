"""`vnxd web`: its pages in Chromium after 100,000 dispatches, and what open pages cost a busy daemon."""

import contextlib
import functools
import http.client
import itertools
import json
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from threading import Event

import psutil

from tests.bench import large_home
from tests.bench.fleet import processor_seconds
from tests.bench.index import DISPATCHES
from tests.bench.measure import Row, medians, ms, project
from tests.support import browser
from tests.support.web import Web
from vnxd.client import steering
from vnxd.host.files import Tail
from vnxd.host.paths import Home
from vnxd.ledger.index import Index

LIVE = ("/", "/work", "/fleet", "/work/held")
PAGES = (
    *LIVE,
    *("/work?state=ready,doubtful", "/work?search=invoice", "/work?offset=9{}000", "/work/job-{}"),
    *(f"/work/job-{DISPATCHES - 1}", "/add", "/rot?terminal=T1", "/report"),
)
"""A `{}` is the round, so that each of those old pages is loaded for the first time."""
RECEIPTS = 10
OPEN_PAGES, WORKERS, QUEUED = 20, 20, 100
TURNS, TURN_SECONDS = 10, 9
_WATCH = """() => { window.changed = new Promise((done) => new MutationObserver(() => done(Date.now() / 1000))
    .observe(document.querySelector(".standing"), { childList: true })) }"""


def load(page, pattern, rounds):
    address = pattern.format(next(rounds))
    page.goto("about:blank")
    assert page.goto(address).ok, address
    return page.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart") / 1000


def delays(fleet, page, address):
    """Yield the seconds from a receipt's timestamp to the change that it makes in an open page."""
    page.goto(address)
    for verb in itertools.islice(itertools.cycle((steering.pause, steering.resume)), RECEIPTS):
        time.sleep(1.3)  # Out of step with the server's clock.
        page.evaluate(_WATCH)
        verb(fleet.home, None)
        shown = page.evaluate("window.changed")
        with fleet.home.ledger.open("rb") as ledger:
            ledger.seek(-2000, 2)
            receipt = json.loads(ledger.read().splitlines()[-1])
        assert receipt["event_type"].startswith("dispatching_"), receipt
        yield shown - datetime.fromisoformat(receipt["timestamp"]).timestamp()


def with_a_long_past():
    with project("demo") as fleet, browser.chromium_page() as (page, _):
        subprocess.run(["git", "init", "-q", "-b", "main"], check=True, env=fleet.env, cwd=fleet.root)
        Home(fleet.scratch / "home", fleet.root).create()
        large_home.make(fleet.root, fleet.home.ledger, DISPATCHES)
        Index(fleet.home.ledger)
        fleet.start(4)
        fleet.run("add", "--id", "recent", "--terminal", "T1", "sim: steps=20 pace=0")
        fleet.run("wait", "recent")
        fleet.drop("held", "Later.", hold="true")
        web = Web(fleet)
        page.goto(web.link)
        page.goto(f"{web.address}/report")
        page.wait_for_selector("#report")

        addresses = (web.address + path for path in ("/frame", *PAGES))
        loads = (functools.partial(load, page, each, itertools.count()) for each in addresses)
        floor, *seconds = medians(5, *loads)
        slowest, path = max(zip(seconds, PAGES, strict=True))
        work = f"The slowest of {len(PAGES)} web pages after {DISPATCHES:,} dispatches"
        yield Row(
            work, f"{ms(slowest)}, `{path.format(0)}`", f"an empty page {ms(floor)}", "300 ms", slowest < 0.3
        )

        seconds = [each for path in LIVE for each in delays(fleet, page, web.address + path)]
        figure = f"{ms(statistics.median(seconds))}, at most {ms(max(seconds))}"
        yield Row("A receipt, to its change on an open page", figure, "", "500 ms", max(seconds) < 0.5)


def follow(web, path, closed):
    """Make an open page's requests, as from a browser on another machine. Return how often it fetched."""
    headers, fetched = {"authorization": f"Bearer {web.token}", "vnxd-round": "1"}, 0
    with (
        contextlib.closing(http.client.HTTPConnection("127.0.0.1", web.port)) as connection,
        web.get("/changes", stream=True) as stream,
    ):
        for _ in stream.iter_content(None):
            if closed.is_set():
                break
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            assert (response.status, b"</html>" in response.read()) == (200, True)
            fetched += 1
    return fetched


@contextlib.contextmanager
def open_pages(web, count):
    closed = Event()
    with ThreadPoolExecutor(OPEN_PAGES) as pool:
        pages = [pool.submit(follow, web, LIVE[number % len(LIVE)], closed) for number in range(count)]
        try:
            yield
        finally:
            closed.set()
        assert all(each.result() > 2 for each in pages)


def rate_and_cost(turns):
    done, seconds, used = map(sum, zip(*turns, strict=True))
    return done / seconds, used / done


def with_open_pages():
    with project("demo") as fleet:
        fleet.start(WORKERS, agent={"args": ["--lag", "0.05"]})
        fleet.drop("held", "Later.", hold="true")
        web, daemon, tail = Web(fleet), psutil.Process(fleet.daemon.pid), Tail(fleet.home.ledger)
        dropped = ended = 0

        def work(seconds):
            """Keep the queue full. Return the dispatches that ended, the time, and the daemon's."""
            nonlocal dropped, ended
            before = (ended, began := time.monotonic(), processor_seconds(daemon))
            while time.monotonic() < began + seconds:
                while dropped < ended + QUEUED + WORKERS:
                    batch = [{"instruction": "sim: steps=0 pace=0"}] * 10
                    (fleet.home.queue / f"{dropped}.json").write_text(json.dumps(batch))
                    dropped += len(batch)
                time.sleep(0.1)
                ended += sum(b'"dispatch_completed"' in line for line in tail.lines())
            after = (ended, time.monotonic(), processor_seconds(daemon))
            return [late - early for early, late in zip(before, after, strict=True)]

        turns = {0: [], OPEN_PAGES: []}
        for count in (0, OPEN_PAGES, OPEN_PAGES, 0) * (TURNS // 2):
            with open_pages(web, count):
                work(3)
                turns[count].append(work(TURN_SECONDS))
    (rate, cost), (watched_rate, watched_cost) = map(rate_and_cost, turns.values())
    name, change = f"{WORKERS} workers with {OPEN_PAGES} open pages", watched_rate / rate - 1
    figure = f"{watched_rate:.1f} dispatches a second ({change:+.1%})"
    yield Row(name, figure, f"with none {rate:.1f} a second", "-5%", change > -0.05)
    change = watched_cost / cost - 1
    figure, beside = f"{ms(watched_cost)} ({change:+.1%})", f"with none {ms(cost)}"
    yield Row("The daemon's processor time for one of those", figure, beside, "+5%", change < 0.05)


def rows():
    yield from with_a_long_past()
    yield from with_open_pages()
