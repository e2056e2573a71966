"""One call of apprise, in a process of its own: it is large, it blocks, and its messages quote secrets.

Standard input has the `urls`, and the `alert` unless they are only to be checked.
"""

import json
import logging
import sys

import apprise


def main() -> str | None:
    logging.disable()
    given, sender = json.load(sys.stdin), apprise.Apprise()
    for number, url in enumerate(given["urls"], 1):
        if not sender.add(url):
            return f"apprise does not understand URL {number}; write one like ntfy://ntfy.sh/my-topic"
    if not (alert := given.get("alert")):
        return None
    for service in sender:  # With ntfy's `click`, a tap on the notification itself opens the page.
        if getattr(service, "click", "") is None:
            vars(service)["click"] = alert.get("link")
    good_news = alert["kind"] in ("drained", "test")
    sent = sender.notify(
        title=f"vnxd {alert['project']}: {alert['title']}",
        # The link comes first, as some services cut a long text.
        body="\n".join(filter(None, (alert.get("link"), alert["detail"] or alert["title"]))),
        notify_type=apprise.NotifyType.INFO if good_news else apprise.NotifyType.WARNING,
        body_format=apprise.NotifyFormat.TEXT,
    )
    return None if sent else "the service is out of reach, or refused it"


if __name__ == "__main__":
    if trouble := main():
        print(trouble)
        sys.exit(1)
