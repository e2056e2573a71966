import subprocess
import sys
import urllib.error
import urllib.request

import pytest

from tests.support.browser import chromium_page, errors
from tests.support.talk import call, neutral

MARKUP = '<img src=x onerror="hit=1">'


@pytest.fixture
def url(tmp_path):
    command = [sys.executable, "-m", "vnxd", "rot", "--serve"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip()
        server.terminate()


def test_in_chromium_one_loads_the_demo_pastes_a_transcript_or_picks_one(url, tmp_path):
    def press(button, words):
        tab.click(f"button[value={button}]")
        tab.get_by_text(words).filter(visible=True).first.wait_for()

    transcript = neutral(*[call("grep", pattern=MARKUP)] * 2)
    (tmp_path / "picked.json").write_bytes(transcript)
    with chromium_page() as (tab, requested):
        tab.goto(url)
        press("demo", "Never change the public API.")
        press("pasted", "it is empty")
        tab.fill("#pasted", transcript.decode())
        press("pasted", f"grep {MARKUP}")
        tab.set_input_files("#file", tmp_path / "picked.json")
        press("file", "picked.json")

        assert "50% of this conversation" in tab.inner_text("body")
        assert (errors(tab), set(requested), tab.evaluate("typeof hit")) == ([], {url}, "undefined")

    for headers in ({"Host": "other.example:80"}, {"Origin": "http://other.example"}):
        with pytest.raises(urllib.error.HTTPError, match="403") as refusal:
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                urllib.request.Request(url, b"", headers)
            )
        refusal.value.close()
