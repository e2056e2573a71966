"""A repository in virtual time, which does the merge queue's jobs and remembers what really happened.

A commit adds one named change to those of its parents, and a tree is the set of changes.
"""

import hashlib
from collections import Counter

from vnxd.core import effects
from vnxd.core.landing import jobs
from vnxd.core.reasons import Cause, Reason

CHECK_SECONDS = 5


class VirtualGit:
    def __init__(self):
        self.history = {"base": frozenset({"base"})}
        self.changes = {"base": frozenset()}
        self.bases, self.landed = {"main": "base"}, {}
        self.checked_out = False
        self.is_red = lambda changes, check: False
        self.clash = lambda ours, theirs: False
        self.publish_fails = lambda: False

        self.runs = Counter()
        """By the tree's changes and the check's command."""
        self.passes = Counter()
        self.moves = []
        self.published = []

    def commit(self, name, *parents, change=None):
        for parent in parents:
            self._know(parent)
        self.history[name] = frozenset({name}).union(*(self.history[each] for each in parents))
        self.changes[name] = frozenset([change] if change else []).union(
            *(self.changes[each] for each in parents)
        )
        return name

    def _know(self, commit):
        if commit not in self.history:
            self.commit(commit, "base", change=commit)

    def user_commits(self, change, base="main"):
        self.bases[base] = self.commit(f"user{len(self.history)}", self.bases[base], change=change)

    def on_landed(self, base="main"):
        return self.changes[self.landed[base]] if base in self.landed else frozenset()

    def tree(self, commit):
        return hashlib.sha1(repr(sorted(self.changes[commit])).encode()).hexdigest()

    def do(self, job):
        """Do a job at once, and return how long it takes and its result."""
        match job:
            case jobs.FindBase():
                return 0.01, "main"
            case jobs.ReadTips():
                return 0.01, self._tips(job.base_branch, job.commits or ())
            case jobs.BuildBatch():
                return 0.05, self._build(job)
            case jobs.CheckCommit():
                key = (self.changes[job.commit], job.check.command)
                red = self.is_red(key[0], job.check.name)
                self.runs[key] += 1
                self.passes[key] += not red
                return CHECK_SECONDS, _outcome(red)
            case jobs.MoveBranch():
                if self.landed.get(job.base_branch) == job.previous and not self.checked_out:
                    self.landed[job.base_branch] = job.commit
                    self.moves.append(job.commit)
                made = job.commit in self.history.get(self.landed.get(job.base_branch), ())
                return 0.01, self._tips(job.base_branch, [job.commit] * made)
            case jobs.Publish():
                if not (fails := self.publish_fails()):
                    self.published += job.dispatch_ids
                return 1, _outcome(fails)
        raise AssertionError(job)

    def _tips(self, base_branch, commits=()):
        base, landed = self.bases[base_branch], self.landed.get(base_branch)
        held = self.history[base] | self.history.get(landed, frozenset())
        return jobs.Tips(
            base=base,
            landed=landed,
            obstacle="it is checked out" if landed and self.checked_out else None,
            base_is_ahead=bool(landed and base not in self.history[landed]),
            merged=held.intersection(commits),
        )

    def _build(self, job):
        tips = self._tips(job.base_branch)
        onto = head = tips.landed or tips.base
        candidates, misfits = [], []
        for piece in job.pieces:
            self._know(piece.commit)
            ours, theirs, name = self.changes[head], self.changes[piece.commit], piece.landing_id
            carried = {each.commit for each in piece.after} & self.history[piece.commit] - self.history[head]
            if carried or self.clash(ours - theirs, theirs - ours):
                why = Reason(
                    Cause.PREDECESSOR_NOT_LANDED if carried else Cause.MERGE_CONFLICT, "it does not fit"
                )
                behind = bool(misfits if carried else candidates)
                misfits.append(
                    jobs.Misfit(landing_id=name, why=why, conflicts=("a.py",), behind_others=behind)
                )
                continue
            head = self.commit(f"merge{len(self.history)}", head, piece.commit)
            own_tree = self.tree(piece.commit)
            candidates.append(
                jobs.Candidate(landing_id=name, commit=head, tree=self.tree(head), own_tree=own_tree)
            )
        return jobs.Batch(
            tips=tips,
            onto=onto,
            onto_tree=self.tree(onto),
            candidates=tuple(candidates),
            misfits=tuple(misfits),
        )


def _outcome(failed):
    return effects.CheckOutcome(seconds=CHECK_SECONDS, output_path="log", exit_status=int(failed), number=1)
