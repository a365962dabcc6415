"""Tell of a failure by HTTP. The URL is a secret, so no message here quotes it, or an error that might."""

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

PATIENCE_SECONDS = 10.0


def call(project: Project, secret: str, firing: Firing) -> str:
    """Gives what came of it."""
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
    outcomes = [f"no answer within {PATIENCE_SECONDS:g} s"]
    # A socket's timeout holds for each read, so it does not bound a slow answer or a name's lookup.
    thread = threading.Thread(target=lambda: outcomes.append(_post(url, json.dumps(body))), daemon=True)
    thread.start()
    thread.join(PATIENCE_SECONDS)
    return outcomes[-1]


def _post(url: str, body: str) -> str:
    """With http.client, which follows no redirect and, unlike urllib3, logs no URL."""
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
            return "not called: the secret must be an http or https URL with no user name"
        kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        path = parts._replace(scheme="", netloc="", fragment="").geturl()
        with closing(kind(parts.hostname, parts.port or kind.default_port, timeout=PATIENCE_SECONDS)) as link:
            link.request("POST", path or "/", body, {"Content-Type": "application/json"})
            status = link.getresponse().status
    except TimeoutError:
        return f"no answer within {PATIENCE_SECONDS:g} s"
    except (OSError, HTTPException, ValueError) as error:
        return f"not reached: {type(error).__name__}"
    return "called" if 200 <= status < 300 else f"refused with status {status}"
