"""The merges that virtual agents resolve, and what really became of each."""

from vnxd.core.effects import Examined
from vnxd.core.receipts import Dropped, Merge, Side

SOUND, MARKERS, DROPPED = (
    Examined(),
    Examined(unresolved=("a.py",)),
    Examined(dropped=(Dropped("vnxd/a", ("a.py",)),)),
)


class VirtualMerges:
    def __init__(self):
        self.open = {}
        """Each dispatch's merge."""
        self.resolutions = lambda dispatch_id: [SOUND]
        """Gives what an agent makes of its merge, each time that it has finished. The last repeats."""
        self.found = {}
        """What each dispatch's merge was when it was last examined."""
        self._coming, self._examined = {}, {}

    def prepare(self, job, *, conflicting):
        """Return the dispatch's merge, if it has one."""
        if not job.branch:
            self.open.pop(job.dispatch_id, None)
            before = (Side(name=each.branch or "", commit=each.commit or "") for each in job.predecessors)
            if sides := job.sides or (tuple(before) if conflicting else ()):
                commit = f"merge of {job.dispatch_id}"
                self.open[job.dispatch_id] = Merge(
                    sides=sides, commit=commit, conflicts=("a.py",), versions=("v1", "v2")
                )
        return self.open.get(job.dispatch_id)

    def examine(self, job):
        name = job.merge.commit.removeprefix("merge of ")
        if job not in self._examined:  # A job that is run again finds the same.
            coming = self._coming.setdefault(name, self.resolutions(name))
            self._examined[job] = coming.pop(0) if len(coming) > 1 else coming[0]
        self.found[name] = self._examined[job]
        return self.found[name]
