"""The daemon's memory and its collections stay small."""

import subprocess
import sys

GROWING = """
import gc
from vnxd.daemon import memory
walked = []
gc.callbacks.append(lambda phase, info: info["generation"] == 2 and walked.append(len(gc.get_objects())))
memory.keep_collections_short()
kept = [[] for _ in range(1_000_000)]
print(max(walked))
"""


def test_no_collection_walks_all_of_a_growing_state():
    assert int(subprocess.check_output([sys.executable, "-c", GROWING])) < 200_000


TAKING_TURNS = """
import threading, psutil
from vnxd.daemon import memory
memory.share_one_heap()
kept, turn, all_done = [], threading.Lock(), threading.Barrier(9)

def work():
    with turn:
        job = [b"x" * size for size in [4000] * 1000]
        kept.append(b"x" * len(job) * 8)  # Lies above the job, so that the heap cannot shrink.
        del job
    all_done.wait()

before = psutil.Process().memory_info().rss
for _ in range(8):
    threading.Thread(target=work).start()
all_done.wait()
print(psutil.Process().memory_info().rss - before)
"""


def test_eight_threads_that_need_4_mb_in_turn_keep_that_only_once():
    assert int(subprocess.check_output([sys.executable, "-c", TAKING_TURNS])) < 8_000_000
