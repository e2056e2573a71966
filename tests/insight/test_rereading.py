"""What a successor reads again."""

import pytest

from tests.insight.test_stale_lines import LINE_TOKENS, read, text
from tests.support.talk import call, neutral, run, say
from vnxd.core.model.values import Price
from vnxd.insight import rereading

CASES = {
    "the same file": ([read()], [read()], 100),
    "the part that both read": ([read(1, 60)], [read(41, 100)], 20),
    "by the shell": ([read()], [run("head -n 30 a.py", text(1, 30))], 30),
    "only the first time": ([read()], [read(), read()], 100),
    "what the predecessor read twice": ([read(), read()], [read()], 100),
    "lines that have moved": ([read()], [read(shown=text(1, 10, "new") + text())], 100),
    "lines that have changed": ([read()], [read(shown=text(word="new"))], 0),
    "another file with the same text": ([read()], [call("read", text(), path="b.py")], 0),
    "a read that failed": ([call("read", text(), True, path="a.py")], [read()], 0),
    "what the predecessor's compaction dropped": ([read(), say("summary", "So far.")], [read()], 100),
}


def measure(tmp_path, before, after, prices=None):
    for name, parts in (("before", before), ("after", after)):
        (tmp_path / name).write_bytes(neutral(*parts))
    return rereading.measure(tmp_path / "before", tmp_path / "after", prices or {})


@pytest.mark.parametrize(("before", "after", "lines"), CASES.values(), ids=CASES)
def test_a_line_counts_if_both_sessions_read_it(tmp_path, before, after, lines):
    found = measure(tmp_path, before, after)
    assert (found.tokens, found.files) == (lines * LINE_TOKENS, bool(lines))


def test_it_is_priced_as_one_write_to_the_cache_and_an_unknown_price_stays_unknown(tmp_path):
    after = [read(), call("read", text(), path="b.py"), say("assistant", "Done.", model="own")]
    found = measure(tmp_path, [read()], after, {"own": Price(1, 2, 3, 4, 5)})
    assert (found.tokens, found.all_read_tokens, found.usd) == (1000, 2000, 0.004)
    assert measure(tmp_path, [read()], after).usd is None
