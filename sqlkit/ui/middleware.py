"""What the server lets through, before any page is drawn. It is settled when the server starts."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import streamlit as st
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from sqlkit.errors import Error
from sqlkit.project import Project
from sqlkit.project.access import LOOPBACK_NAMES, Sharing

DEMO = Path("demo")
_UPLOAD = "/_stcore/upload_file/"
admitted_sessions: set[str] = set()


@cache
def folder() -> Path:
    """The folder that `sqlkit ui` names, or else the current one if it is a workspace, or else ./demo."""
    if named := os.environ.get("SQLKIT_WORKSPACE"):
        return Path(named)
    return Path() if Path("sqlkit.toml").exists() else DEMO


def read_only() -> bool:
    return bool(os.environ.get("SQLKIT_READ_ONLY"))


@cache
def sharing() -> Sharing:
    # The pages tell what is wrong with the workspace; until then nothing is shared.
    with suppress(Error):
        return Project(folder().expanduser()).settings.sharing
    return Sharing()


def require_safe() -> None:
    sharing().require_safe(st.get_option("server.address") or "every address", read_only())


def middleware() -> list[Middleware]:
    # Another site's name can be pointed at this machine; its requests then carry that name.
    hosts = [
        *LOOPBACK_NAMES,
        *map(str.lower, sharing().hosts),
        st.get_option("server.address") or "localhost",
    ]
    return [
        Middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False),
        Middleware(AuthMiddleware),
    ]


class AuthMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or not (cause := _refusal(scope)):
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            await PlainTextResponse(cause, 403)(scope, receive, send)


def _refusal(scope: Scope) -> str | None:
    settings = sharing()
    if settings.sign_in == "header":
        if not scope.get("client") or not settings.trusts(scope["client"][0]):
            return "This app answers only through its proxy."
        # Of two, one may be the visitor's own.
        if len(Headers(scope=scope).getlist(settings.header)) > 1:
            return f"The proxy must replace {settings.header}, not add to it."
    _, is_upload, rest = scope["path"].partition(_UPLOAD)
    if is_upload and settings.sign_in and rest.partition("/")[0] not in admitted_sessions:
        return "Sign in before you upload."
    return None
