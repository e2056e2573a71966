"""Making a worker's git worktree, and taking it from one dispatch to the next.

A dispatch's branch holds that dispatch's changes, all of them and nothing else. These steps make it so:

- `prepare` gives what lies in the worktree a branch, checks out with the submodules, sets aside what the
  new checkout does not ignore, and lists the untracked files that remain as foreign (see `inventory`).
- What a check or the set-up writes joins that list (see `side_effects`).
- `commit` commits all that is neither ignored nor foreign, and names the place of what git cannot take.
  Work that the agent left elsewhere in git gets a branch of its own (see `stray_commits`).
- A merge that is left to the agent goes on the branch only once it is resolved (see `merging`).

Every step can be run again after a crash. None discards a commit or a file that an agent wrote,
or moves a branch or a file of the user's. Between dispatches the worktree is clean and its HEAD detached.
"""

import os
import shutil
from pathlib import Path

from msgspec.structs import replace

from vnxd.core.effects import (
    Committed,
    CommitWorkspace,
    Examined,
    Prepared,
    PrepareWorkspace,
    Published,
    PublishResult,
    Removed,
)
from vnxd.core.reasons import Reason
from vnxd.core.receipts import Kept, Merge
from vnxd.host import files, git
from vnxd.host.worktrees import (
    bases,
    merge_guard,
    merging,
    placeholders,
    protected,
    reflog,
    saving,
    side_effects,
    staging,
    under_review,
    untracked,
)
from vnxd.host.worktrees.branches import TRAILER as TRAILER
from vnxd.host.worktrees.branches import Branches
from vnxd.host.worktrees.branches import branch_name as branch_name
from vnxd.host.worktrees.checkout import Checkout
from vnxd.host.worktrees.inventory import Inventory
from vnxd.host.worktrees.merging import Merging
from vnxd.host.worktrees.saving import Saver
from vnxd.host.worktrees.set_aside import Folder
from vnxd.host.worktrees.stray_commits import StrayCommits
from vnxd.host.worktrees.submodules import Submodules


class Worktree:
    def __init__(self, path: Path, repository: Path) -> None:
        self.path = path
        self._repository = repository
        self._branches = Branches(path)
        self._launch_folder = Folder(path, f"{path.name}-setup")

    def _git(self, *arguments: str, identity: bool = False) -> str:
        return git.run(self.path, *arguments, identity=identity)

    @property
    def git_dir(self) -> Path:
        return Path(self._git("rev-parse", "--absolute-git-dir"))

    @property
    def set_up_stamp(self) -> Path:
        """Return the file that has the set-up command, once that has succeeded here."""
        return git.directory_of(self.path) / "vnxd-setup"

    def ensure(self, base: str | None = None) -> None:
        """Make the worktree at the base branch, unless it is there."""
        self._reattach()
        if (self.path / ".git").exists() and not git.succeeds(self.path, "rev-parse", "--git-dir"):
            git.succeeds(self._repository, "worktree", "repair", str(self.path))  # The project has moved.
        if not ((self.path / ".git").exists() and git.succeeds(self.path, "rev-parse", "--git-dir")):
            if self.path.exists():
                self.path.rename(files.unused(self.path.with_name(f"{self.path.name}-detached")))
            self.path.parent.mkdir(exist_ok=True)
            found = bases.resolve(self._repository, base)
            start = "HEAD" if isinstance(found, Reason) else found.commit
            options = ("--force", "--force", "--detach", "--no-checkout")
            git.run(self._repository, "worktree", "add", *options, str(self.path), start)
        git_dir = git.directory_of(self.path)
        # git-crypt looks for its key in each worktree's own git directory, and without it no checkout works.
        if (git_dir.parents[1] / "git-crypt").is_dir() and not (git_dir / "git-crypt").exists():
            (git_dir / "git-crypt").symlink_to("../../git-crypt")
        if not (git_dir / "index").exists():
            saving.unlock(git_dir / "index.lock")
            self._git("reset", "--quiet", "--mixed" if Inventory.exists(self.path) else "--hard")
            Submodules(Inventory(self.path), self._repository).follow(self._launch_folder)

    def _reattach(self) -> None:
        """Put back a `.git` file that the agent has deleted, and set aside a repository made in its place."""
        link = self.path / ".git"
        if link.is_file() or not self.path.is_dir() or not (users := git.find(self._repository)):
            return
        for pointer in users.common_dir.glob("worktrees/*/gitdir"):
            git_dir = pointer.parent
            if (git_dir / files.read_text(pointer).strip()).resolve() != link.resolve():
                continue
            tracked = git.run(git_dir, "--git-dir=.", "ls-files", "-z").split("\0")[:-1]
            if not link.exists() and not any((self.path / each).exists() for each in tracked):
                return  # The whole worktree was deleted.
            if link.exists():
                branch = files.read_text(git_dir / "HEAD").partition("refs/heads/")[2].strip()
                folder = Folder(self.path, branch) if branch else self._launch_folder
                folder.note(Kept(kind="history", path=".", place=str(folder.next_place())))
                folder.take([".git"])
            files.write(link, os.fsencode(f"gitdir: {git_dir}\n"))
            return

    def remove_placeholders(self) -> None:
        """Remove a killed sandbox's placeholders. No agent may run, as they protect a live sandbox."""
        listing = git.paths(self.path, "ls-files", "--others")
        for path in placeholders.among(self.path, listing):
            (self.path / path).unlink(missing_ok=True)
        placeholders.remove_config_lock(git.directory_of(self.path).parents[1])

    def copy_instructions(self) -> None:
        """Copy in the user's `CLAUDE.local.md`, which Claude Code reads as it starts."""
        listed = Inventory(self.path)
        untracked.copy_instructions(listed, self._repository, self._launch_folder)
        listed.save()

    def before_command(self, *, setting_up: bool = False) -> None:
        """Count what is written here as a check's or the set-up's, until `after_command`."""
        self._reattach()
        side_effects.begin(Inventory(self.path), setting_up=setting_up)

    def after_command(self) -> None:
        self._reattach()
        side_effects.end(Inventory(self.path))

    def prepare(self, job: PrepareWorkspace) -> Prepared | Reason:
        self.ensure(job.base)
        listed, aside = Inventory(self.path), Folder(self.path, f"{self.path.name}-{job.ref}")
        rescued, submodules = self._rescue(listed, aside), Submodules(listed, self._repository)
        record = listed.record
        record.rescued = rescued or record.rescued
        record.switching, record.branch, record.start = True, None, None
        record.submodules, record.restored, record.merge_onto = submodules.heads(), [], None
        listed.save()
        found = Checkout(listed, self._repository, job, aside).run()
        trouble = submodules.follow(aside)
        swept = untracked.sweep(listed, aside)
        if side_effects.forget_missing(listed) or (swept and record.set_up is None):
            self.set_up_stamp.unlink(missing_ok=True)
        if record.set_up is None:  # Anything that is still ignored may be the set-up's.
            record.set_up = [each.rstrip("/") for each in listed.untracked("--directory")]
        own: list[str] = []
        if not isinstance(found, Reason) and not trouble:
            record.branch, record.start = found.branch, self._git("rev-parse", "HEAD")
            reflog.mark(listed.git_dir, record.start)
            own = untracked.restore(listed, Folder(self.path, found.branch), aside)
            for branch in filter(None, (each.branch for each in job.predecessors)):
                untracked.restore(listed, Folder(self.path, branch), aside)
        untracked.copy_instructions(listed, self._repository, aside)
        record.foreign = listed.fingerprints(set(listed.untracked()).difference(own))
        record.submodules, record.switching = submodules.heads(), False
        listed.save()
        if trouble:
            merging.withdraw(listed, untouched_too=True)
            self._git("checkout", "--quiet", "--detach")
        if isinstance(found, Reason):
            return found
        return trouble or replace(found, rescued_branch=record.rescued, set_aside=aside.place)

    def commit(self, job: CommitWorkspace) -> Committed:
        """Put the dispatch's changes on its branch, and keep and name the work that cannot go there."""
        self.ensure()
        listed, folder = Inventory(self.path), Folder(self.path, job.branch)
        message = f"{job.title or f'Work on {job.dispatch_id}'}\n\n{TRAILER}: {job.dispatch_id}"
        saver = Saver(listed, self._repository, job.branch, folder, message)
        saver.settle()
        left_at, rescued = self._branches.tip(job.branch), None
        tip = saver.drop_foreign_commits(left_at)
        strays, merge = StrayCommits(self.path, job.branch, folder), folder.facts.merge
        head, merged = self._save_merge(listed, saver, merge, job) if merge else (saver.save(), False)
        if not merged:
            head = strays.ending(head, tip or listed.record.start or head, message)
        strays.keep_the_rest(head, left_at)
        if tip and not self._branches.holds(head, tip):
            rescued, _ = self._branches.create(f"{job.branch}-before", tip)
        self._git("update-ref", f"refs/heads/{job.branch}", head)
        saver.set_aside_the_rest()
        if job.snapshot:
            self._git("update-ref", f"refs/{job.branch}/{job.snapshot}", head)
            self._git("checkout", "--quiet", job.branch, "--")
        elif (record := listed.record).branch:
            present = listed.stamps(listed.untracked())
            untracked.carry(listed, present, folder)
            record.foreign = listed.fingerprints(present)
            record.branch, record.start, record.rescued = None, None, None
            record.submodules = Submodules(listed, self._repository).heads()
            listed.save()
        merging.withdraw(listed)
        if merged and job.merge_resolved:
            folder.set_merge(None)
        # What an unfinished merge would bring is no change of the dispatch's, and nor is the lack of it.
        base = merge.sides[0].commit if merge and not merged else job.base_commit
        return Committed(head, self._branches.diff(base, head), rescued, tuple(folder.facts.kept))

    def _save_merge(
        self, listed: Inventory, saver: Saver, merge: Merge, job: CommitWorkspace
    ) -> tuple[str, bool]:
        """Conclude the merge if it is resolved, or else put it away. Return HEAD, and if it is merged."""
        merging.withdraw(listed)
        ongoing = Merging(listed, job.branch)
        if missing := ongoing.missing(merge.sides):
            saver.stage()
            found = merge_guard.examine(self.path, merge, tree := self._git("write-tree"))
            if found.unresolved or (found.dropped and not job.merge_resolved):
                ongoing.put_away(merge, tree)
                return self._git("rev-parse", "HEAD"), False
        head = saver.save(merged=[side.commit for side in missing])
        ongoing.forget_unfinished()
        return head, True

    def examine(self, merge: Merge) -> Examined:
        """Examine the agent's resolution of the merge, as it lies in the worktree."""
        self.ensure()
        listed = Inventory(self.path)
        side_effects.end(listed)
        return merge_guard.examine(self.path, merge, merging.working_tree(listed))

    def freeze(self, branch: str, commit: str) -> None:
        """Count all that is done here, and to the branch, as a check's doing, until `after_command`."""
        self.before_command()
        under_review.begin(Inventory(self.path), branch, commit)

    def snapshot(self, message: str, index: Path) -> str:
        """Commit the work as it lies, through `index`. The agent's branch and index stay as they are."""
        listed = Inventory(self.path)
        listed.record.foreign |= listed.stamps(listed.placeholders())
        if protected.is_swapped(listed):
            shutil.copy2(side_effects.staged_work(self.path), index)
        else:
            staging.stage(self.path, listed.is_foreign, staging.copy_index(self.path, index))
        head = git.commit_of(self.path, "HEAD") or listed.record.start or "HEAD"
        start = listed.record.start or head
        if paths := staging.foreign_in_commits(self.path, listed.is_foreign, start, head):
            head = staging.rewrite_without(self.path, paths, start, head)
        staging.unstage_foreign(self.path, listed.is_foreign, head, index)
        tree, parents = git.run(self.path, "write-tree", index=index), ["-p", head]
        branch = listed.record.branch
        if branch and (merge := Folder(self.path, branch).facts.merge):
            found = merge_guard.examine(self.path, merge, tree)
            if found.unresolved or found.dropped:  # Whoever takes it over begins the merge again.
                return start
            missing = Merging(listed, branch).missing(merge.sides)
            parents += [word for side in missing for word in ("-p", side.commit)]
        return self._git("commit-tree", tree, *parents, "-m", message, identity=True)

    def publish(self, job: PublishResult) -> Published:
        """Give a fork's result its dispatch's branch. Only refs change, so the worktree need not exist."""
        users, wanted = Branches(self._repository), branch_name(job.dispatch_id)
        if job.attempt > 1 and (tip := users.tip(wanted)) and users.holds(job.commit, tip):
            git.succeeds(users.path, "branch", "--force", wanted, job.commit)  # Refused if it is checked out.
        branch, _ = users.create(wanted, job.commit, free=False)
        trailers = f"--format=%(trailers:key={TRAILER},valueonly)"
        authors = git.run(
            users.path, "log", "--reverse", trailers, f"{job.base_commit}..{job.commit}", "--"
        ).split()
        folders = (Folder(self.path, branch_name(each)) for each in dict.fromkeys((*authors, job.winner)))
        kept = tuple(each for folder in folders for each in folder.facts.kept)
        return Published(branch, users.diff(job.base_commit, job.commit), kept)

    def remove(self, ref: int, review_branch: str | None = None) -> Removed:
        """Remove the worktree, after keeping all that an agent or a person wrote here."""
        aside = Folder(self.path, f"{self.path.name}-{ref}")
        self._reattach()
        if (self.path / ".git").exists():
            listed = Inventory(self.path)
            self._rescue(listed, aside)
            untracked.evacuate(listed, aside)
            for git_dir in Submodules(listed, self._repository).with_other_commits():
                shutil.copytree(git_dir, aside.next_place() / f"{git_dir.name}.git", symlinks=True)
        if self.path.exists():
            git.run(self._repository, "worktree", "remove", "--force", "--force", str(self.path))
        if review_branch:
            git.succeeds(self._repository, "branch", "--delete", "--force", review_branch)
        rescued = f"vnxd-rescued/{aside.path.name}"
        found = git.commit_of(self._repository, f"refs/heads/{rescued}")
        return Removed(rescued if found else None, aside.place)

    def _rescue(self, listed: Inventory, aside: Folder) -> str | None:
        """Give whatever was done here outside any dispatch a branch, before the worktree moves on."""
        branch = f"vnxd-rescued/{aside.path.name}"
        message = f"Commit what was done on {self.path.name} between dispatches"
        saver = Saver(listed, self._repository, branch, aside, message)
        saver.settle()
        merging.withdraw(listed, untouched_too=True)
        head = saver.save()
        saver.set_aside_the_rest()
        if self._branches.reachable(head) or head == git.commit_of(self._repository, "HEAD"):
            # An earlier try at this step may have made the branch.
            return branch if self._branches.tip(branch) else None
        return self._branches.create(branch, head)[0]
