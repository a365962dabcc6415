"""Post an alert in the shape that its service takes, and read from the answer whether it was accepted."""

import hmac
import json
import re
import time
from base64 import b64encode
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import asdict
from html import escape
from http.client import HTTPConnection, HTTPSConnection
from typing import Any, NamedTuple
from urllib.parse import SplitResult, urlencode

from sqlkit.scheduler.alerts.base import Alert, UndeliveredError, parameters, without_secrets

Json = dict[str, Any]
# WeCom's limit. Those of the others are higher.
_MAX_TEXT_BYTES = 2048
_MAX_ANSWER_BYTES = 65_536


class Service(NamedTuple):
    name: str
    path: str
    """A part of the path of its URLs. The host is ignored, so relays and private installations work too."""
    request: Callable[[Alert, str], tuple[Json, Json]]
    """Takes the alert and the signing key, if any. Returns the body, and more parameters for the URL."""
    code: str = ""
    """The field of its answer that is 0 if it took the message. It refuses with HTTP 200 too."""


def _generic(alert: Alert, key: str) -> tuple[Json, Json]:
    # Slack and its imitators show `text`, and read <...> in it as a mention or a link.
    return {"text": escape(alert.text, quote=False), **asdict(alert), "due": alert.due.isoformat()}, {}


def _wecom(alert: Alert, key: str) -> tuple[Json, Json]:
    return {"msgtype": "text", "text": {"content": _chat_text(alert)}}, {}


def _dingtalk(alert: Alert, key: str) -> tuple[Json, Json]:
    body, _ = _wecom(alert, key)
    milliseconds = round(time.time() * 1000)
    return body, {"timestamp": milliseconds, "sign": _sign(key, f"{milliseconds}\n{key}")} if key else {}


def _feishu(alert: Alert, key: str) -> tuple[Json, Json]:
    seconds = int(time.time())
    signature = {"timestamp": str(seconds), "sign": _sign(f"{seconds}\n{key}", "")} if key else {}
    return {"msg_type": "text", "content": {"text": _chat_text(alert)}, **signature}, {}


_SERVICES = (
    Service("DingTalk", "/robot/send", _dingtalk, "errcode"),
    Service("WeCom", "/cgi-bin/webhook/send", _wecom, "errcode"),
    Service("Feishu", "/open-apis/bot/v2/hook/", _feishu, "code"),
    Service("Webhook", "", _generic),
)


def service_of(url: SplitResult) -> Service:
    return next(service for service in _SERVICES if service.path in url.path)


def post(url: SplitResult, alert: Alert, seconds: float) -> None:
    """Post with http.client, which follows no redirect and, unlike urllib3, logs no URL."""
    service, query, key = service_of(url), url.query.split("&"), ""
    if service.code:
        # The signing key is sqlkit's own parameter, and is never sent.
        key = dict(parameters(url)).get("secret", "")
        query = [parameter for parameter in query if not parameter.startswith("secret=")]
    body, signature = service.request(alert, key)
    query_text = "&".join(filter(None, [*query, urlencode(signature)]))
    target = (url.path or "/") + (f"?{query_text}" if query_text else "")
    kind = HTTPSConnection if url.scheme == "https" else HTTPConnection
    with closing(kind(str(url.hostname), url.port or kind.default_port, timeout=seconds)) as client:
        client.request("POST", target, json.dumps(body), {"Content-Type": "application/json"})
        with client.getresponse() as response:
            status, answer = response.status, response.read(_MAX_ANSWER_BYTES).decode(errors="replace")
    if refusal := _refusal(service, status, answer, lambda text: without_secrets(text, url, service.path)):
        raise UndeliveredError(refusal)


def _refusal(service: Service, status: int, answer: str, clean: Callable[[object], str]) -> str:
    fields: Json = {}
    with suppress(ValueError, RecursionError):
        fields = parsed if isinstance(parsed := json.loads(answer), dict) else {}
    # Other receivers use `code` in their own ways, such as 200 for success.
    code = fields.get(service.code or "errcode")
    # Slack gives its reason as one word, such as channel_is_archived.
    word = answer if re.fullmatch(r"[a-z_]+", answer) else ""
    said = fields.get("errmsg") or fields.get("msg") or fields.get("error") or word
    reason = f" ({clean(said)})" if said else ""
    if not 200 <= status < 300:
        return f"refused with status {status}{reason}"
    if code not in (None, 0, "0"):
        return f"refused with code {clean(code)}{reason}"
    if fields.get("ok") is False:
        return f"refused{reason}"
    return f"the answer is not one of {service.name}'s" if service.code and code is None else ""


def _chat_text(alert: Alert) -> str:
    # These services read <at ...>, <a ...> and <@...> as mentions and links, and have no escape for them.
    text = re.sub(r"<(?=[A-Za-z@/])", "‹", alert.text)
    if len(encoded := text.encode()) <= _MAX_TEXT_BYTES:
        return text
    return encoded[: _MAX_TEXT_BYTES - len("…".encode())].decode(errors="ignore") + "…"


def _sign(key: str, message: str) -> str:
    return b64encode(hmac.digest(key.encode(), message.encode(), "sha256")).decode()
