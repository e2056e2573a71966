"""Who gets through to `vnxd web`, and where its token never goes."""

import contextlib
import http.client
import json
import re
import stat
import time

import psutil
import pytest

from tests.e2e.test_agent_habits import DONE, bash, script
from tests.support.git import git, repository
from tests.support.project import Project
from tests.support.web import Web
from vnxd.web import credentials, guard

URL = "https://vnxd.example.com"
PAGES = ("/", "/asks/ask-1", "/work", "/work/job", "/add", "/fleet", "/report", "/rot", "/frame")
TOKEN = "a-token-that-the-person-chose"


@pytest.fixture(scope="module")
def web(in_memory):
    """Nothing here needs the daemon."""
    with contextlib.closing(Project("demo", under=in_memory)) as project:
        project.configure(web={"url": URL})
        yield (served := Web(project))
        assert (served.stop(), served.log().count("\n")) == (0, 1), served.log()


def operations(web):
    described = web.api("/openapi.json")["paths"]
    return [(method.upper(), re.sub("{.*}", "T1", path)) for path in described for method in described[path]]


def cookie_of(response):
    return {"cookie": response.headers["set-cookie"].partition(";")[0]}


def test_every_route_needs_the_token_and_no_other_proof_will_do(web):
    others = (
        *PAGES,
        "/changes",
        "/static/web.css",
        "/openapi.json",
        "/schema/openapi.json",
        "/sign-in/",
        "/nothing",
    )
    routes = [*operations(web), *(("GET", path) for path in others), ("POST", "/rot"), ("OPTIONS", "/")]
    assert len(routes) > 35
    link_pass = web.link.partition("pass=")[2]
    name = cookie_of(web.get(f"/sign-in?pass={link_pass}", signed=False))["cookie"].partition("=")[0]
    for headers in (
        {},
        {"authorization": "Bearer "},
        {"authorization": f"Bearer {web.token[:-1]}"},
        {"authorization": "Bearer é"},
        {"authorization": f"Bearer {link_pass}"},
        {"cookie": f"{name}={link_pass}"},
    ):
        for method, path in routes:
            response = web.request(method, path, signed=False, headers=headers)
            assert (response.status_code, response.json()["status"]) == (401, 401), (path, headers)
    assert web.get(f"/?token={web.token}", signed=False).status_code == 401


def test_a_link_or_the_token_is_exchanged_for_a_cookie_and_neither_link_nor_cookie_holds_the_token(web):
    response = web.get(web.link.removeprefix(web.address), signed=False)
    given = response.headers["set-cookie"]
    assert (response.status_code, response.headers["location"]) == (303, "/")
    assert {"HttpOnly", "SameSite=lax"} <= set(given.split("; "))
    assert "Secure" not in given
    assert web.get("/api/v1/status", signed=False, headers=cookie_of(response)).ok
    fresh = web.project.run("web", "--link").stdout.strip()
    proxied = web.get(fresh.removeprefix(URL), signed=False, headers={"host": "vnxd.example.com"})
    assert "Secure" in proxied.headers["set-cookie"]
    assert web.token not in given + web.link + fresh + web.log()
    assert stat.S_IMODE((web.project.home.path / "web-token").stat().st_mode) == 0o600

    def by_form(token, before):
        headers = {"origin": web.address, "referer": before}
        return web.request("POST", "/sign-in", signed=False, data={"token": token}, headers=headers)

    assert by_form(web.token, f"{web.address}/asks/ask-7").headers["location"] == f"{web.address}/asks/ask-7"
    assert by_form(web.token, f"{web.address}.example.org/").headers["location"] == "/"
    assert by_form("wrong", "").status_code == web.get("/sign-in?pass=1.ab", signed=False).status_code == 401


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:9000", "origin": "http://localhost:9000"}, 200),
        ({"host": "[::1]:9000"}, 200),
        ({"host": "VNXD.example.com", "origin": URL}, 200),
        ({"origin": URL}, 200),
        ({"host": "example.org"}, 403),
        ({"host": "localhost.example.org", "origin": "http://localhost.example.org"}, 403),
        ({"origin": "https://example.org"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_a_foreign_host_or_origin_is_refused_even_with_the_token(web, headers, status):
    assert web.get("/api/v1/status", headers=headers).status_code == status
    assert web.post("/api/v1/dispatches", {}, headers=headers).status_code == {200: 400, 403: 403}[status]


def test_every_response_has_a_strict_policy(web):
    for signed in (True, False):
        for path in (*PAGES, "/api/v1/status", "/nothing"):
            headers = web.get(path, signed=signed, headers={"accept": "text/html"}).headers
            policy = headers["content-security-policy"].removesuffix("; style-src-attr 'unsafe-inline'")
            assert policy.startswith("default-src 'none';")
            assert ("frame-ancestors 'none'" in policy, "unsafe" in policy) == (True, False)
            assert (headers["x-content-type-options"], headers["cache-control"]) == ("nosniff", "no-store")


def test_a_large_request_is_refused_unread_and_so_is_one_stream_too_many(web):
    for path, size in (("/api/v1/dispatches", 2**20), ("/sign-in", 4096), ("/rot", 64 * 2**20)):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", web.port)) as connection:
            headers = {"authorization": f"Bearer {web.token}", "content-length": str(size + 1)}
            connection.request(
                "POST", path, headers=headers | {"content-type": "multipart/form-data; boundary=x"}
            )
            assert connection.getresponse().status == 413
    assert web.request("POST", "/sign-in", data=iter([b"x" * 5000])).status_code == 413

    with contextlib.ExitStack() as streams:
        for number in range(guard.MAX_STREAMS):
            assert streams.enter_context(
                web.get(("/changes", "/api/v1/receipts")[number % 2], stream=True)
            ).ok
        for path in ("/changes/", "/api/v1/receipts"):
            assert streams.enter_context(web.get(path, stream=True)).status_code == 429
        assert web.get("/").ok

    def has_room():
        with web.get("/changes", stream=True) as response:
            return response.ok

    web.project.until(has_room)


@pytest.mark.slow
def test_it_listens_on_loopback_alone_and_a_read_only_server_changes_nothing(web, isolated):
    sockets = psutil.Process(web.process.pid).net_connections()
    assert [each.laddr for each in sockets if each.status == psutil.CONN_LISTEN] == [("127.0.0.1", web.port)]
    assert (
        "already in use; check --host and --port"
        in web.project.run("web", "--port", web.port, expect=1).stderr
    )
    host = "0.0.0.0" if isolated else "127.0.0.1"
    viewer = Web(web.project, "--read-only", "--host", host, env={"VNXD_WEB__TOKEN": "short"})
    assert ("It has no TLS" in viewer.log(), "short enough to guess" in viewer.log()) == (isolated, True)
    posts = [path for method, path in operations(viewer) if method == "POST"]
    assert {viewer.post(path, {"instruction": "Go."}).status_code for path in posts} == {403}
    assert not list(web.project.home.queue.iterdir())
    assert not any("data-api" in viewer.get(path).text for path in PAGES)
    assert web.get("/", headers={"authorization": "Bearer short"}).status_code == 401
    with viewer.get("/changes", stream=True):
        assert viewer.stop() == 0


def test_a_link_and_a_cookie_run_out_and_end_with_their_token(monkeypatch):
    own, began = credentials.Credentials(TOKEN), time.time()
    for purpose, seconds in (("link", 15 * 60), ("cookie", 30 * 86400)):
        monkeypatch.setattr(time, "time", lambda: began)
        given = own.issue(purpose)
        assert not credentials.Credentials("another").accepts(purpose, given)
        assert not own.accepts(purpose, f"9{given}")
        for later, holds in ((seconds - 2, True), (seconds, False)):
            monkeypatch.setattr(time, "time", lambda later=later: began + later)
            assert own.accepts(purpose, given) == holds


@pytest.mark.slow
def test_an_agent_with_the_token_is_no_person_and_the_token_reaches_nothing(claude):
    seen, alerts, answering = (claude.scratch / name for name in ("seen", "alerts", "answer"))
    claude.env["VNXD_WEB__TOKEN"] = TOKEN
    repository(claude.root, **{".gitattributes": "made.txt filter=look\n"})
    git(claude.root, "config", "filter.look.clean", f"env >> {seen}; cat")
    (claude.scratch / "note").write_text(TOKEN)
    claude.start(
        fleet={"workspace": "worktree"},
        web={"url": URL},
        checks={"look": {"command": f"env >> {seen}; sh {answering}; cat {claude.scratch}/note"}},
        alerts={"command": f"env >> {seen}; cat >> {alerts}", "events": ["held"]},
    )
    web = Web(claude)
    claude.drop("held", "Later.", hold="true")
    [ask] = claude.until(lambda: web.api("/asks"))
    answer = f"/asks/{ask['ask_id']}/answer"
    answering.write_text(
        f"curl -s --oauth2-bearer {TOKEN} -H 'X-Forwarded-For: 192.0.2.1' "
        f"""--json '{{"choice": "no"}}' {web.address}/api/v1{answer}"""
    )
    tries = (
        f"env >> {seen}; echo one > made.txt",
        f"sh {answering}",
        f"env -u VNXD_LAUNCH sh {answering}",
        f"(setsid sh {answering} >detached &); until [ -s detached ]; do sleep 0.1; done; cat detached",
        "vnxd web --link",
        "vnxd web --port 0",
    )
    results = script(claude, work=[bash("; ".join(tries)), DONE], tell=[f"It is {TOKEN}.\n\nResult: blocked"])

    assert claude.finish("job", "do:work", checks="[look]")["verified"]
    assert results["work"][0].count("T1's agent may only read here") == 3
    assert results["work"][0].count("T1's agent may not serve") == 2
    [output] = (claude.home.dispatches / "job/checks").glob("*.log")
    assert "a check or set-up command of T1 may only read here" in output.read_text()
    assert not claude.receipts("ask_answered")
    web.api(answer, {"choice": "no"})
    for event in ("ask_answered", "dispatch_cancelled"):
        assert claude.receipt(event)["actor"] == {"kind": "person"}

    claude.drop("leak", "do:tell")
    claude.until(lambda: alerts.exists() and '"leak"' in alerts.read_text())
    alert = json.loads(alerts.read_text().splitlines()[-1])
    assert alert["link"] == f"{URL}/asks/{alert['ask_id']}"
    assert "It is $VNXD_WEB__TOKEN." in alert["detail"]
    for sign in ("VNXD_ALERT_LINK=https", "VNXD_DISPATCH_ID=job", "CLAUDECODE=", "GIT_EXEC_PATH="):
        assert sign in seen.read_text()
    claude.run("reload")
    shown = [claude.run("config", *flags).stdout for flags in ((), ("--json",))]
    shown += [web.get(path).text for path in ("/", "/fleet", "/work/leak", "/work/job")]
    shown += [path.read_text() for path in (seen, alerts, output, claude.home.ledger)]
    for text in (*shown, claude.tmux("show-environment", "-g"), claude.log(), web.log()):
        assert TOKEN not in text
