import pytest

from vnxd.host import masking
from vnxd.host.masking import Secrets


@pytest.mark.parametrize(
    ("name", "value", "hidden"),
    [
        ("NODE_ENV", "production", False),
        ("AWS_REGION", "eu-west-1", False),
        ("API_TIMEOUT_MS", "600000", False),
        ("ON_ERROR", "failed", False),
        ("DB_PASSWORD", "production", True),
        ("NODE_ENV", "a8f3Kq92LmZx", True),
        ("ANYTHING", "swordfish", True),
        ("DATABASE_URL", "postgres://me:pw@db/app", True),
    ],
)
def test_only_an_ordinary_setting_is_shown(name, value, hidden):
    assert Secrets([{name: value}]).mask(f"a/{value}.yml") == f"a/{f'${name}' if hidden else value}.yml"


def test_a_stored_text_holds_no_secret_and_reads_back_exactly(tmp_path):
    secrets = Secrets([{"KEY": "hunter2", "LONG": "hunter2-more"}, {"KEY": "another"}])
    said, path = "hunter2-more, hunter2 and another, but literally $KEY", tmp_path / "message.md"

    masking.write(path, secrets.mark(said))

    assert path.read_text() == "$LONG, $KEY and $KEY, but literally $KEY"
    assert not [each for each in tmp_path.iterdir() if "hunter2" in each.read_text()]
    assert secrets.read(path) == said
    assert secrets.restore("$LONG at $HOME", tmp_path) == "hunter2-more at $HOME"
    assert Secrets().read(path) == path.read_text()
    path.write_text("Replaced.")
    assert secrets.read(path) == "Replaced."


def test_a_persons_words_are_masked_so_that_they_come_back_exactly():
    secrets = Secrets([{"API_KEY": "hunter2-hunter2"}, {"API_KEY": "another-secret"}])
    words = "Put hunter2-hunter2123 and $another-secret in $API_KEY, not in $API_KEY[0]."
    recorded = secrets.label(words)
    assert ("hunter2" in recorded, "another" in recorded, secrets.unlabel(recorded)) == (False, False, words)
    assert Secrets().unlabel(recorded) == recorded
