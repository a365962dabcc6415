"""Who may use the app: the server's sharing settings, its middleware, and the user of a browser tab."""

import os
import time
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

from sqlkit.errors import Error, RefusedError
from sqlkit.project import Project
from sqlkit.project.access import LOOPBACK_NAMES, Sharing, User

DEMO = Path("demo")
_UPLOAD_PATH = "/_stcore/upload_file/"
admitted_sessions: set[str] = set()
"""The ids of the Streamlit sessions whose user has a role. Only these may upload files."""


@cache
def workspace_folder() -> Path:
    """Return the folder that `sqlkit ui` names, or else the current one if it is a workspace, or ./demo."""
    if named := os.environ.get("SQLKIT_WORKSPACE"):
        return Path(named)
    return Path() if Path("sqlkit.toml").exists() else DEMO


def read_only() -> bool:
    return bool(os.environ.get("SQLKIT_READ_ONLY"))


@cache
def sharing() -> Sharing:
    """Return the [sharing] settings as they were when the server started."""
    # If the workspace has an error, nothing is shared, and the pages report the error.
    with suppress(Error):
        return Project(workspace_folder().expanduser()).settings.sharing
    return Sharing()


def require_safe() -> None:
    """Refuse to start a server that other machines can reach, and in which anyone could write."""
    sharing().require_safe(st.get_option("server.address") or "every address", read_only())


def current_user() -> User | None:
    """Return the user of this tab, or None if the app is not shared."""
    settings = sharing()
    if not settings.sign_in:
        return User(None, read_only=True) if read_only() else None
    if settings.sign_in == "header":
        # The proxy checks the user only when a tab connects.
        if not settings.is_recent(st.session_state.setdefault("signed_in_at", time.time())):
            raise RefusedError("Your sign-in has ended. Reload the page to sign in again.")
        name = st.context.headers.get(settings.header)
        if_missing = f"The proxy sent no {settings.header} header."
    elif not is_signed_in():
        raise RefusedError("Sign in first.")
    elif settings.claim == "email" and str(st.user.get("email_verified")).lower() == "false":
        raise RefusedError("The provider has not verified your email address.")
    else:
        name = str(st.user.get(settings.claim) or "")
        if_missing = f"The provider sent no {settings.claim} claim."
    if not name or not name.strip():
        raise RefusedError(if_missing)
    return User(name.strip(), read_only())


def is_signed_in() -> bool:
    """Return whether the OIDC sign-in is still valid. The `iat` claim is the time when it was issued."""
    return bool(st.user.get("is_logged_in")) and sharing().is_recent(st.user.get("iat"))


def needs_sign_in() -> bool:
    return sharing().sign_in == "oidc" and not is_signed_in()


def middleware() -> list[Middleware]:
    # Against DNS rebinding: another site's name can be pointed at this machine.
    address = st.get_option("server.address") or "localhost"
    hosts = [*LOOPBACK_NAMES, *map(str.lower, sharing().hosts), address]
    return [
        Middleware(TrustedHostMiddleware, allowed_hosts=hosts, www_redirect=False),
        Middleware(AuthMiddleware),
    ]


class AuthMiddleware:
    """Rejects requests that bypass the sign-in proxy, and uploads from users who have not signed in."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or not (reason := _refusal(scope)):
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await WebSocketClose()(scope, receive, send)
        else:
            await PlainTextResponse(reason, 403)(scope, receive, send)


def _refusal(scope: Scope) -> str | None:
    settings = sharing()
    if settings.sign_in == "header":
        if not scope.get("client") or not settings.trusts(scope["client"][0]):
            return "This app answers only through its proxy."
        # If the header comes twice, the user may have sent one of them.
        if len(Headers(scope=scope).getlist(settings.header)) > 1:
            return f"The proxy must replace {settings.header}, not add to it."
    _, is_upload, rest = scope["path"].partition(_UPLOAD_PATH)
    if is_upload and settings.sign_in and rest.partition("/")[0] not in admitted_sessions:
        return "Sign in before you upload."
    return None
