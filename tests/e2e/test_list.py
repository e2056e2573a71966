"""`vnxd list` beside a running daemon."""

import json

from tests.support.git import repository
from vnxd.ledger import index_file


def test_it_follows_work_from_add_to_merge_though_the_index_is_spoilt_on_the_way(simulated):
    def sections():
        return {it["dispatch_id"]: it["section"] for it in json.loads(simulated.run("list", "--json").stdout)}

    repository(simulated.root)
    simulated.start(2)
    index = simulated.home.ledger.with_name(index_file.NAME)
    simulated.until(index.exists)
    simulated.run("add", "--id", "first", "sim: steps=1 pace=0 log=first")
    assert "first" in sections()
    simulated.run("wait", "first")
    index.write_text("spoilt")
    simulated.finish("second", "sim: steps=1 pace=0 log=second", after="first")
    assert sections() == {"first": "ready", "second": "ready"}
    index.unlink()
    simulated.run("land", "second", "--apply")
    assert sections() == {"first": "landed", "second": "landed"}
