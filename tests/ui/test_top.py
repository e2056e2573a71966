"""`top`, driven by Textual's pilot."""

import threading

import pytest

from tests.support.scenario import Scenario, grow
from tests.support.watching import Watch
from tests.support.work import Work
from vnxd.core.errors import VnxdError

pytestmark = pytest.mark.anyio
LONG = Work(steps=500, tokens_per_step=1000, seconds_per_step=60)
HOSTILE = "[red]x[/] [/nope] \x1b]0;t\x07\x1b[2J"
SPELLED = r"[red]x[/] [/nope] \x1b]0;t\x07\x1b[2J"


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def watch(tmp_path):
    return lambda world: Watch(world, tmp_path / "receipts.ndjson")


async def test_every_panel_fits_80_by_24_and_needs_no_colour(watch, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    world = Scenario(5)
    world.fill("T1", 135_000)
    world.wait("rotation_completed")
    world.fill("T2", 135_000)
    world.add("login", LONG, terminal="T3")
    world.add("notes", after=["login"])
    world.run(100)
    top = watch(world)
    top.screens["T1"] = "Reading main.py\n\n────\n❯ \n────\n"

    async with top.open():
        await top.sees("Reading main.py")
        assert top.text().startswith(" ✓ Healthy: 4 idle, 1 busy, 1 queued")
        for words in (
            "cooldown: 8m 10s left",
            "T2 is due for rotation",
            "it is after login",
            "dispatch_started",
            "q quit",
        ):
            assert words in top.text()
        assert top.row("T1").startswith("▸")
        assert {"67%", "due", "■■■■■■■■·║··"} <= set(top.row("T2").split())
        assert {"busy", "login"} <= set(top.row("T3").split())
        assert "┊│·║··   ?" in top.row("T4")
        colours = {segment.style.color for strip in top.strips() for segment in strip if segment.style}
        assert all(colour is None or colour.is_default for colour in colours)

        await top.press("question_mark")
        await top.sees("warn, rotate and hard", "Any key closes")
        await top.press("r")
        await top.sees("STATE")
        assert not top.commands


async def test_the_forecast_comes_from_the_ledger_and_from_samples_and_ends_with_the_session(watch):
    world = Scenario(1)
    world.finish("first", grow(10_000, seconds=600))
    world.run(7200)
    world.finish("second", grow(10_000, seconds=600))
    world.add("third", LONG)
    world.run(2)
    top = watch(world)

    async with top.open(size=(120, 36)):
        # 90,000 tokens to go at 1,000 a minute. The two idle hours are no part of the pace.
        await top.sees("~1h30m", "40k/200k")
        world.run(3600)
        top.publish()
        await top.sees("~30m", "▁▂▂▂▂▂▂▂▂▂▂▅")

        world.command("restart", "T1")
        world.wait("session_started", count=2)
        top.publish()
        await top.sees("?/200k")
        assert not set("▁▂▃▄▅▆▇█~") & set(top.row("T1"))


async def test_keys_steer_the_fleet_and_refusals_are_shown(watch):
    world = Scenario(2)
    world.finish("warm", terminal="T2")
    world.add("deploy", hold=True)
    world.add("later", after=["deploy"])
    world.run(1)

    async with watch(world).open() as top:
        await top.sees("✗ Needs you: deploy is held")
        await top.press("down", "p")
        await top.sees("T2 is paused: run", "T2 is paused.")
        await top.press("p")
        await top.sees("T2 is resumed.")
        await top.press("r")
        await top.sees("T2 will be rotated")
        await top.press("P")
        await top.sees("The fleet is paused.")
        await top.press("end", "u")
        await top.sees("cannot release later: it is queued, not held")
        await top.press("r")
        await top.sees("Select a terminal first")
        await top.press("tab", "tab", "u")
        await top.sees("deploy is queued.", "! Held back: the fleet is paused")
        await top.press("home", "a")
        await top.sees("run `vnxd attach T1`")

    assert world.story("dispatching_", "rotation_requested", "dispatch_released") == [
        "dispatching_paused",
        "dispatching_resumed",
        "rotation_requested",
        "dispatching_paused",
        "dispatch_released",
    ]


async def test_cancel_asks_and_takes_what_was_selected_however_the_rows_have_moved(watch):
    world = Scenario(1)
    world.add("running", LONG)
    for name in ("a", "b"):
        world.add(name, LONG)
    world.run(5)

    async with watch(world).open() as top:
        await top.press("end", "c", "n")
        await top.sees("b is left as it is")
        await top.press("c")
        await top.sees("Cancel b? y/n")
        world.add("urgent", LONG, priority="P0")
        world.run(1)
        top.publish()
        await top.sees("3 queued", "▸b ")
        await top.press("y")
        await top.sees("2 queued", "Nothing is selected")
        await top.press("c", "y")
        assert top.commands == [("cancel", "b")]

        await top.press("home", "c")
        await top.sees("Cancel running? T1's agent is ended")
        world.command("cancel", "running")
        world.wait("dispatch_started", dispatch_id="urgent")
        top.publish()
        await top.sees("1 queued")
        await top.press("y")
        await top.sees("cannot cancel running: no unfinished dispatch")

        await top.press("end")
        world.command("cancel", "urgent")
        world.wait("dispatch_started", dispatch_id="a")
        top.publish()
        await top.sees("Queue: empty", "▸T1")


async def test_keys_work_while_the_daemon_hangs_and_it_is_taken_up_again(watch):
    top, answers = watch(Scenario(2)), threading.Event()

    def hang():
        answers.wait()
        raise VnxdError("the daemon (pid 7) did not answer in 20s")

    async with top.open(patience_seconds=0.1):
        top.hindrance = hang
        await top.sees("✗ Needs you: the daemon does not answer")
        await top.press("down")
        await top.sees("▸T2", "No screen to show")
        answers.set()
        await top.sees("did not answer in 20s")
        top.publish(daemon={"running": False, "pid": None})
        top.hindrance = None
        await top.sees("✗ vnxd is not running", "how things stood")
        top.publish()
        await top.sees("✓ Healthy", "▸T2")


async def test_text_from_agents_and_dispatches_stays_text(watch):
    world = Scenario(1)
    world.add("odd", hold=True, title=HOSTILE)
    world.run(1)
    top = watch(world)
    top.screens["T1"] = f"screen {HOSTILE}"
    top.status["terminals"][0] |= {
        "state": "waiting",
        "reason": {"code": "dialog", "detail": f"ask {HOSTILE}"},
    }

    async with top.open(size=(120, 36)):
        await top.sees(f"screen {SPELLED}", f"ask {SPELLED}", f"P1 · {SPELLED}")
        assert top.text().replace("\n", "").isprintable()
        await top.press("tab")
        await top.sees(f"\n {SPELLED}")


async def test_fifty_terminals_and_ten_thousand_queued_scroll_and_fit_any_size(watch):
    world = Scenario(1)
    world.add("job", hold=True)
    world.run(1)
    top, [terminal] = watch(world), world.status()["terminals"]
    top.publish(
        terminals=[terminal | {"name": f"T{number}"} for number in range(1, 51)],
        queue=[top.status["queue"][0] | {"dispatch_id": f"job-{number}"} for number in range(10_000)],
    )

    async with top.open():
        await top.sees("and 9,997 more are held", "terminals 1–", "Receipts")
        await top.press("end")
        await top.sees("▸job-9999", "10,000 of 10,000")
        await top.press("tab", "tab", "up")
        await top.sees("▸T50", "50 of 50")
        await top.pilot.resize_terminal(40, 12)
        await top.sees("▸T50", "CONTEXT")
        for width, height in ((1, 1), (10, 5), (300, 100)):
            assert len(top.app.page.lines(width, height)) == max(2, height)


async def test_an_ask_is_read_whole_and_the_answer_stays_with_the_one_that_was_read(watch):
    world, text = Scenario(1), "\n".join([f"first {HOSTILE}", *["line"] * 60, "Which database?"])
    world.add("schema", Work(asks={1: ["question", "permission", "permission"]}, ask_text=text))
    question = world.wait("ask_opened")

    async with watch(world).open() as top:
        await top.sees(f"{question.ask_id} of T1: …", "line Which database?", "i answer", "q quit")
        await top.press("i")
        await top.sees("2. SQLite", "more lines")
        await top.press("home")
        await top.sees(f"first {SPELLED}")
        await top.press("2", "m", "q", "y", "enter")
        await top.sees(f"{question.ask_id} is answered")
        assert world.receipts("ask_answered")[0].detail == "2. SQLite. qy"

        permission = world.wait("ask_opened", 2)
        top.publish()
        await top.press("i")
        await top.sees(f"{permission.ask_id}  permission")
        world.agents["T1"].answer_at_terminal(allow=False)
        third = world.wait("ask_opened", 3)
        top.publish()
        await top.press("y", "enter")
        await top.sees("no longer open")
        assert [each.ask_id for each in world.asks()] == [third.ask_id]
