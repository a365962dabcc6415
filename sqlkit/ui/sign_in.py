"""The page that asks for a sign-in, and the sidebar's note of who is here."""

import streamlit as st
from streamlit.errors import StreamlitAuthError
from streamlit.runtime.scriptrunner import get_script_run_ctx

from sqlkit.errors import InputError, RefusedError
from sqlkit.ui import current_user, formatting, layout, middleware, page_context


def is_awaited() -> bool:
    return middleware.sharing().sign_in == "oidc" and not current_user.is_signed_in()


def prompt() -> None:
    if context := get_script_run_ctx():
        middleware.admitted_sessions.discard(context.session_id)
    ended = "Your sign-in has ended. " if st.user.get("is_logged_in") else ""
    with st.container(horizontal_alignment="center"), st.container(width=420, border=True):
        layout.header("Sign in to sqlkit", f"{ended}Use your organisation's account.")
        if st.button("Sign in", type="primary", icon=":material/login:"):
            try:
                st.login()
            except StreamlitAuthError:
                raise InputError("Sign-in needs [auth] in the workspace's .streamlit/secrets.toml.") from None


def admit() -> None:
    """Refuse whoever has no role, and show the others theirs."""
    if current_user.is_signed_in():
        st.sidebar.button("Sign out", on_click=st.logout, icon=":material/logout:", type="tertiary")
    project = page_context.workspace().project()
    if project.settings.sharing.sign_in != middleware.sharing().sign_in:
        raise RefusedError("sign_in has changed in sqlkit.toml. Start the app again.")
    if visitor := project.visitor:
        role = visitor.role(project.settings.sharing)
        st.sidebar.caption(f"**{formatting.escape(visitor.name)}**, {role}" if visitor.name else "Read-only")
    if context := get_script_run_ctx():
        middleware.admitted_sessions.add(context.session_id)
