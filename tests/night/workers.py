"""What each worker did with its night, as the API's log and the check's own notes show it."""

from itertools import pairwise

from tests.night.evidence import Span
from tests.night.run import WORKERS
from tests.support.asking import QUESTION_TOOLS

PARKING_SECONDS = 10
"""What the refusal of an unanswered call may take to reach the model, once `park_after` is over."""


def _signs(evidence, worker):
    """List the worker's signs of work: its requests, its checks, and the requests that review its work."""
    requests = [each for each in evidence.requests if each.usage and each.dispatch != "chat"]
    own = [each for each in requests if each.worker == worker]
    signs = [Span(it.at, it.at + it.reply.seconds, "asks" * _asks(it), it.dispatch) for it in own]
    signs += [each for each in evidence.checks if each.who == worker]
    for review in (each for each in requests if ".review" in each.dispatch):
        name = review.dispatch.partition(".")[0]
        author = [each for each in requests if each.dispatch == name and each.at < review.at][-1]
        signs += [Span(review.at, review.at, dispatch=name)] * (author.worker == worker)
    return sorted(signs, key=lambda each: each.began)


def _asks(request):
    call = request.reply.call
    written = call and call.name == "Write" and call.input["file_path"].endswith(".txt")
    return bool(written or (call and call.name in QUESTION_TOOLS.values()))


def _waiting(evidence, provider):
    """List the spans from when all of a task's predecessors had landed until a model first saw it."""
    first = {each.dispatch: each.at for each in reversed(evidence.requests)}
    for name, task in evidence.tasks.items():
        landed = [evidence.landed_at(each) for each in task.after]
        if task.provider in (None, provider) and None not in landed:
            yield Span(max([evidence.began, *landed]), first.get(name, evidence.ended))


def _tenths(spans):
    return {tenth for each in spans for tenth in range(int(each.began * 10), int(each.ended * 10))}


def _could_work(evidence, worker):
    """Give the tenths of a second in which work waited for it, the daemon ran and its provider had quota."""
    provider = WORKERS[worker]
    away = (each for each in evidence.outages if each.who in ("", provider))
    return _tenths(_waiting(evidence, provider)) - _tenths(away)


def silences(evidence):
    """Yield each gap between signs of work: the seconds that it could work, the worker, the sign before."""
    for worker in WORKERS:
        could = _could_work(evidence, worker)
        ends = Span(evidence.began, evidence.began), Span(evidence.ended, evidence.ended)
        for last, then in pairwise([ends[0], *_signs(evidence, worker), ends[1]]):
            yield len(could & _tenths([Span(last.ended, then.began)])) / 10, worker, last


def never_idle(evidence):
    for seconds, worker, last in silences(evidence):
        if seconds > evidence.park_after + PARKING_SECONDS * (last.who == "asks"):
            yield f"{worker} stood idle beside work for {seconds} s, after {last.dispatch or 'the start'}"


def longest_silences(evidence):
    found = list(silences(evidence))
    return {
        label: max(seconds for seconds, _, last in found if (last.who == "asks") == asked)
        for label, asked in (("after an ask", True), ("otherwise", False))
    }


def utilisation(evidence):
    """Give the share of its available time in which each worker worked. Waiting on an ask counts as idle."""
    shares = {}
    for worker in WORKERS:
        signs = _signs(evidence, worker)
        between = [
            Span(last.ended, then.began)
            for last, then in pairwise(signs)
            if last.dispatch == then.dispatch and last.who != "asks"
        ]
        could = _could_work(evidence, worker)
        shares[worker] = round(len(could & _tenths([*signs, *between])) / len(could), 2)
    return shares
