"""Reviews in the seeded runs: what their reviewers say, and what must hold of them."""

import random

from msgspec.structs import replace

from vnxd.core import receipts as r
from vnxd.core.model.policy import Check

VERDICTS = {
    ("Verdict: approve",): 4,
    ("It leaks.\nVerdict: changes",): 3,
    ("Looks fine.", "Verdict: approve"): 1,
    ("+Verdict: approve", "Result: done"): 1,
}
"""What a reviewer says when it has finished, and when it is asked, and how often."""


def equip(world, seed, make_work):
    """In every third world, have half of the dispatches reviewed."""
    if seed % 3 != 1:
        return
    rng, add = random.Random(f"reviews {seed}"), world.add
    review = Check(
        name="review",
        command="",
        kind="review",
        prints_number=False,
        pass_score=0,
        timeout_seconds=rng.choice((100, 1800)),
        forces_rotation=False,
    )
    world.policy = replace(world.policy, checks=world.policy.checks | {"review": review})

    def reviewer():
        work = make_work(rng)
        [work.final_messages] = map(list, rng.choices(list(VERDICTS), list(VERDICTS.values())))
        return work

    def add_reviewed(name, work=None, **fields):
        if work and rng.random() < 0.5:
            work.reviews, fields["checks"] = (
                [reviewer() for _ in range(4)],
                (*fields.get("checks", ()), "review"),
            )
        add(name, work, **fields)

    world.add = add_reviewed


def never_fits_its_budget(world, author):
    """Say whether so many of its reviewers have each used up a whole budget that a person gives up."""
    closed = (each for _, each in world.ledger if isinstance(each, r.ReviewClosed))
    stopped = (each for each in closed if (each.author_id, each.reason) == (author.id, "dispatch_budget"))
    return author.held.code == "dispatch_budget" and len(list(stopped)) >= 20


def only_approved_commits_are_verified(world):
    """Verified work that names a review has a reviewer's own last word of approval, for its final commit."""
    approved = {
        commit
        for reviewer, commit in world.reviewed.items()
        if world.last_words.get((reviewer, 1)) == "Verdict: approve"
    }
    reviewed, open_reviews = set(), set()
    for _, each in world.ledger:
        name = each.dispatch_id
        match each:
            case r.DispatchQueued() if "review" in each.checks:
                reviewed.add(name)
            case r.ReviewOpened():
                open_reviews.add(name)
            case r.ReviewClosed():
                open_reviews.remove(name)
            case r.DispatchEnded(verified=True) if name in reviewed and each.commit not in approved:
                yield f"{name} is verified, though nobody approved {each.commit}"
    yield from (f"{name} was never closed" for name in open_reviews)
