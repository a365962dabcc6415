"""Who is at the other end of this tab."""

import time

import streamlit as st

from sqlkit.errors import RefusedError
from sqlkit.project.access import User
from sqlkit.ui import middleware


def visitor() -> User | None:
    """None where the app is one person's own."""
    sharing = middleware.sharing()
    if not sharing.sign_in:
        return User(None, read_only=True) if middleware.read_only() else None
    if sharing.sign_in == "header":
        # The proxy is asked only when a tab connects.
        if not sharing.is_recent(st.session_state.setdefault("signed_in_at", time.time())):
            raise RefusedError("Your sign-in has ended. Reload the page to sign in again.")
        name, lack = st.context.headers.get(sharing.header), f"The proxy sent no {sharing.header} header."
    elif not is_signed_in():
        raise RefusedError("Sign in first.")
    elif sharing.claim == "email" and str(st.user.get("email_verified")).lower() == "false":
        raise RefusedError("The provider has not verified your email address.")
    else:
        name, lack = str(st.user.get(sharing.claim) or ""), f"The provider sent no {sharing.claim} claim."
    if not name or not name.strip():
        raise RefusedError(lack)
    return User(name.strip(), middleware.read_only())


def is_signed_in() -> bool:
    """The provider's `iat` claim says when it last vouched for this person."""
    return bool(st.user.get("is_logged_in")) and middleware.sharing().is_recent(st.user.get("iat"))
