"""Who may give the daemon commands, and whom the receipts name."""

from tests.e2e.test_agent_habits import DONE, bash, script
from tests.support.project import running

T0, T1, PERSON = {"kind": "agent", "terminal": "T0"}, {"kind": "agent", "terminal": "T1"}, {"kind": "person"}
FORBIDDEN = (
    "vnxd stop --terminals",
    "vnxd pause",
    "vnxd reload",
    "vnxd restart T1",
    "vnxd rotate T0",
    "vnxd release held",
    "env -u VNXD_LAUNCH -u VNXD_TERMINAL vnxd stop",
    "(setsid vnxd stop >detached 2>&1 &); until [ -s detached ]; do sleep 0.1; done; cat detached",
)


def test_a_worker_may_read_add_and_rotate_itself_and_receipts_say_who_acted(claude):
    allowed = "vnxd status >/dev/null && vnxd add --id mine --hold Later && vnxd rotate"
    results = script(
        claude,
        work=[bash("; ".join(FORBIDDEN)), bash(allowed), DONE],
        lead=[bash("vnxd stop; vnxd cancel held"), "Cancelled."],
        alone=[bash("vnxd stop --terminals; vnxd ledger accept"), "It was refused."],
    )
    stop = {"command": "vnxd stop 2>&1 | grep 'a check or set-up command of T1 may not stop'"}
    claude.start(fleet={"orchestrator": True}, checks={"stop": stop})
    claude.drop("held", "Later.", hold="true")
    assert claude.finish("a", "do:work", checks="[stop]")["verified"]
    assert results["work"][0].count("T1's agent may not") == len(FORBIDDEN)
    assert claude.receipts("dispatch_queued", dispatch_id="mine")
    assert claude.receipt("rotation_requested")["actor"] == T1
    asked = claude.receipt("handover_requested")
    assert (asked["actor"], asked["detail"]) == (T1, "T1's agent asked for it")
    claude.receipt("rotation_completed")

    claude.type("do:lead", "T0")
    assert claude.receipt("dispatch_cancelled")["actor"] == T0
    claude.until(lambda: results.get("lead"))
    assert "T0's agent may not stop the fleet" in results["lead"][0]

    claude.run("stop")
    assert claude.receipt("daemon_stopped")["actor"] == PERSON
    agent = claude.agent()
    claude.keys("-l", "do:alone")
    claude.until(lambda: "do:alone" in claude.screen())
    claude.keys("Enter")
    assert "T1's agent may not stop the fleet" in claude.until(lambda: results.get("alone"))[0]
    assert "T1's agent may not accept damage" in results["alone"][0]
    assert running(agent)


def test_all_that_follows_from_a_command_names_its_actor_and_a_signal_names_no_person(simulated):
    simulated.start(1).drop("a", "sim: steps=1 work=600")
    simulated.receipt("dispatch_started")
    for command in ("pause", "resume", "reload", "cancel a"):
        simulated.run(*command.split())
    simulated.receipt("dispatch_cancelled")
    simulated.run("retry", "a")
    simulated.receipt("dispatch_started", 2)
    simulated.daemon.terminate()
    simulated.daemon.wait()
    assert simulated.receipt("daemon_stopped")["actor"] == {"kind": "unknown"}
    assert [each for each in simulated.events(actor=PERSON) if each != "usage_recorded"] == [
        *("dispatching_paused", "dispatching_resumed", "daemon_reloaded"),
        *("terminal_ending", "dispatch_cancelled", "terminal_stopped", "dispatch_retried"),
    ]
