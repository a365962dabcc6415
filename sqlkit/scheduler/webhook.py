"""Report a failed firing by HTTP. The URL is a secret, so no message quotes it, or any error's text."""

import json
import threading
from contextlib import closing
from html import escape
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.project.config_files import read_secret
from sqlkit.scheduler.store import Firing

TIMEOUT_SECONDS = 10.0


def call(project: Project, secret: str, firing: Firing) -> str:
    """Post the firing to the webhook, and return a short description of the result."""
    try:
        url = read_secret(secret, project.root).strip()
    except InputError:
        return "not called: webhook_secret names no environment variable and no entry of secrets.toml"
    subject = f"{firing.task} {firing.partition}".strip()
    summary = f"sqlkit: {subject} {firing.state} on {project.connection_name}. {firing.message}"
    body = {
        # Chat services show this field, and read <...> in it as a mention or a link.
        "text": escape(summary, quote=False),
        "task": firing.task,
        "connection": project.connection_name,
        "partition": firing.partition,
        "due": firing.due.isoformat(),
        "status": firing.state,
        "run": firing.run,
        "message": firing.message,
    }
    outcomes = [f"no answer within {TIMEOUT_SECONDS:g} s"]
    # A socket's timeout applies to each read, so it does not limit a slow answer or a DNS lookup.
    thread = threading.Thread(target=lambda: outcomes.append(_post(url, json.dumps(body))), daemon=True)
    thread.start()
    thread.join(TIMEOUT_SECONDS)
    return outcomes[-1]


def _post(url: str, body: str) -> str:
    """Post with http.client, which follows no redirect and, unlike urllib3, logs no URL."""
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            return "not called: the secret must be an http or https URL with no user name"
        kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        path = parts._replace(scheme="", netloc="", fragment="").geturl()
        client = kind(parts.hostname, parts.port or kind.default_port, timeout=TIMEOUT_SECONDS)
        with closing(client):
            client.request("POST", path or "/", body, {"Content-Type": "application/json"})
            status = client.getresponse().status
    except TimeoutError:
        return f"no answer within {TIMEOUT_SECONDS:g} s"
    except (OSError, HTTPException, ValueError) as error:
        return f"not reached: {type(error).__name__}"
    return "called" if 200 <= status < 300 else f"refused with status {status}"
