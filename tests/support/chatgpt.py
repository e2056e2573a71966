"""A made-up ChatGPT login for Codex, whose account is looked up on the scripted API."""

import base64
import json
import time
import tomllib
from datetime import UTC, datetime

import tomli_w

ACCOUNT = "made-up"


def _unsigned_token(claims):
    parts = (base64.urlsafe_b64encode(json.dumps(each).encode()) for each in ({"alg": "none"}, claims))
    return b".".join(part.rstrip(b"=") for part in parts).decode() + ".unsigned"


def sign_in_with_chatgpt(project):
    plan = {"chatgpt_plan_type": "plus", "chatgpt_account_id": ACCOUNT, "chatgpt_user_id": ACCOUNT}
    token = _unsigned_token({"exp": int(time.time()) + 30 * 86400, "https://api.openai.com/auth": plan})
    login = {
        "auth_mode": "chatgpt",
        "tokens": {"id_token": token, "access_token": token, "refresh_token": "none", "account_id": ACCOUNT},
        "last_refresh": datetime.now(UTC).isoformat(),
    }
    (project.user / ".codex/auth.json").write_text(json.dumps(login))

    path = project.user / ".codex/config.toml"
    config = tomllib.loads(path.read_text()) | {"chatgpt_base_url": f"{project.api.url}/backend-api/"}
    scripted = config["model_providers"]["scripted"]
    del scripted["env_key"]
    scripted["requires_openai_auth"] = True
    path.write_text(tomli_w.dumps(config))

    account = {
        "id": ACCOUNT,
        "structure": "personal",
        "plan_type": "plus",
        "workspace_backend_origin": project.api.url.replace("http:", "https:"),  # Codex exits without one.
        "account_routing_override": "NO_CONSTRAINT",
    }
    accounts = {"accounts": [account], "account_ordering": [ACCOUNT], "default_account_id": ACCOUNT}
    project.api.pages["/backend-api/wham/accounts/check"] = accounts
