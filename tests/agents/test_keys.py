"""Which of the user's bindings vnxd presses to submit a prompt."""

import pytest

from vnxd.agents.live import keys
from vnxd.core.errors import VnxdError


@pytest.mark.parametrize(
    ("bindings", "pressed"),
    [
        (["ctrl+s", "Return"], ("Enter",)),
        (["alt+enter", "Control-S"], ("C-s",)),
        (["meta+enter"], ("-H 1b 5b 31 33 3b 33 75",)),
        (["y", "ctrl+k ctrl+t"], ("C-k", "C-t")),
    ],
)
def test_the_safest_binding_is_chosen(bindings, pressed):
    assert keys.choose(map(keys.normal, bindings), {"ctrl+y"}, "the file") == pressed


@pytest.mark.parametrize(
    "binding",
    ["y", "1", "space", "escape", "shift+y", "shift+tab", "ctrl+c", "ctrl+y", "ctrl+k y", "ctrl+;", ""],
)
def test_a_key_that_could_answer_a_dialog_is_never_chosen(binding):
    with pytest.raises(VnxdError, match="the file leaves no key"):
        keys.choose([keys.normal(binding)], {"ctrl+y"}, "the file")
