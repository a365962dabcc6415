"""The form for a connection, and the result of testing it. It is offered only where the app is not shared."""

from functools import partial
from uuid import uuid4

import streamlit as st

from sqlkit.api import Workspace
from sqlkit.authoring.settings import set_connection, why_no_connection_form
from sqlkit.errors import InputError
from sqlkit.output.text import pluralize
from sqlkit.project import Connection
from sqlkit.sql.capabilities import CAPABILITIES, ENGINE_TITLES
from sqlkit.ui import colours, formatting, grids, layout, page_context, url_widgets, write_buttons
from sqlkit.ui.jobs import Job

_NEW, _SLOT = "+", "connection"
_SIGN_INS = {"none": "None", "ldap": "User and password", "kerberos": "Kerberos", "nosasl": "NOSASL"}
_COLOURS = {"ok": colours.GOOD, "problem": colours.BAD, "note": colours.CAUTION}


def show() -> None:
    layout.header(
        "Connections", "Where the tables are. A new one only reads, until you list what it may write."
    )
    project = page_context.project()
    if cause := why_no_connection_form(project):
        layout.empty_state("Not in a shared app", cause)
        return
    remote = {name: each for name, each in project.connections.items() if each.capabilities.remote}
    name = url_widgets.segments("Connection", "edit", {**{n: n for n in remote}, _NEW: "New"}, _NEW, "test")
    write_buttons.show_error(_SLOT)
    _show_form(name, remote.get(name))
    if name in remote and "test" in url_widgets.params():
        _show_diagnosis(name)


def _show_form(chosen: str, saved: Connection | None) -> None:
    now = saved or Connection(engine="hive", host="x")
    engines = [name for name, each in CAPABILITIES.items() if each.remote]
    sign_ins = {**_SIGN_INS, now.sign_in: _SIGN_INS.get(now.sign_in, now.sign_in.upper())}
    listed = ", ".join(now.writable) if isinstance(now.writable, list) else "*.*" * bool(now.writable)
    with st.form(f"connection_{chosen}"):
        with st.container(horizontal=True):
            name = chosen if saved else st.text_input("Name", placeholder="prod", width=160).strip()
            engine = st.selectbox(
                "Engine", engines, engines.index(now.engine), ENGINE_TITLES.__getitem__, width=160
            )
            host = st.text_input("Host", saved and saved.host, width=280)
            port = st.number_input("Port", 1, 65_535, now.port, placeholder="Its usual", width=140)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            user = st.text_input("User", now.user, width=160)
            auth = st.selectbox(
                "Sign-in", list(sign_ins), list(sign_ins).index(now.sign_in), sign_ins.__getitem__, width=200
            )
            hint = (
                "It is saved in .streamlit/secrets.toml, which only you can read, and never in sqlkit.toml."
            )
            kept = "Unchanged" if now.password_secret else ""
            password = st.text_input(
                "Password", type="password", placeholder=kept, help=hint, width=240, autocomplete="off"
            )
            tls = st.toggle("TLS", now.tls)
        hint = "Tables or patterns, separated by commas. Staged rows go to the database sqlkit_work."
        writable = st.text_input(
            "May write", listed, placeholder="Nothing. For example: dws.*, ads.sales", help=hint
        )
        run_action = write_buttons.action_runner(_SLOT)
        is_clicked = write_buttons.clicked(
            "Save and test", "save_connection", chosen, st.form_submit_button, type="primary"
        )
    if not is_clicked:
        return
    settings: dict[str, object] = {"engine": engine, "host": (host or "").strip() or None, "port": port}
    settings |= {
        "user": (user or "").strip() or None,
        "auth": None if auth == "none" else auth,
        "tls": tls or None,
    }
    settings |= {} if auth == "ldap" else {"password_secret": None}
    if writable != listed:
        settings["writable"] = [each.strip() for each in writable.split(",") if each.strip()] or None
    is_taken = not saved and name in page_context.project().connections
    run_action(
        partial(_save, page_context.workspace(), name, settings, password if auth == "ldap" else "", is_taken)
    )
    st.rerun()


def _save(
    workspace: Workspace, name: str, settings: dict[str, object], password: str, is_taken: bool
) -> object:
    if is_taken:
        raise InputError(f"There is a connection {name} already.")
    set_connection(workspace.project(), name, settings, password)
    return {"edit": name, "test": uuid4().hex[:8]}


def _show_diagnosis(name: str) -> None:
    workspace = page_context.workspace_on(name)
    key, job = (name, url_widgets.params()["test"]), st.session_state.get("doctor_job")
    if not job or job[0] != key:
        job = st.session_state["doctor_job"] = key, Job(workspace.doctor).start(None)
    page_context.release_warehouse()
    diagnostics = page_context.wait_for(job[1], name)
    problems = sum(each["status"] == "problem" for each in diagnostics)
    layout.section("Result", f"{pluralize(problems, 'problem')}." if problems else "It works.")
    rows = [
        {
            "Subject": d["subject"],
            "Status": d["status"].capitalize(),
            "Message": formatting.page_message(d["message"]),
        }
        for d in diagnostics
    ]
    marks = [{"Status": _COLOURS.get(each["status"], colours.NEUTRAL)} for each in diagnostics]
    grids.marked_grid(
        rows, marks, {}, 12, column_config={"Message": st.column_config.TextColumn(width="large")}
    )
    if diagnostics and diagnostics[0]["status"] == "problem":
        layout.error(diagnostics[0]["message"])
    else:
        st.page_link(
            "pages/catalog.py",
            label="Browse it",
            icon=":material/database:",
            query_params={"connection": name},
        )
