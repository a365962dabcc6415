"""The editor, its form, and the buttons that run it."""

import streamlit as st

from sqlkit.errors import InputError
from sqlkit.interpreter import Script, read_script
from sqlkit.sql.files.parameters import Parameter
from sqlkit.ui import colours, editor, formatting, layout, page_context, url_widgets
from sqlkit.ui.workbench import fields, saving
from sqlkit.ui.workbench.data import form
from sqlkit.ui.workbench.data.job import ScriptJob
from sqlkit.ui.workbench.state import WorkbenchState

EDITOR_PIXELS = 222
_CAPS = {str(count): f"{count:,} rows" for count in (100, 1_000, 10_000)}
_PLACEHOLDER = "select … where dt = ${day}\n\nEach ${name} becomes a field. Ctrl+Enter runs the script."
# A quick script ends within this, and the page skips its clock.
_PATIENCE_SECONDS = 0.8


def show_heading(desk: WorkbenchState) -> None:
    if desk.saved:
        tag = f"{desk.saved.name}{', edited' * desk.edited}"
        layout.header("Workbench", desk.saved.description[:110], tag=tag, colour=colours.MAIN)
    else:
        layout.header("Workbench", "Write or paste a HiveQL script.")
    if desk.complaint:
        st.error(formatting.escape(desk.complaint), icon=":material/error:")
        desk.complaint = ""


def show(desk: WorkbenchState) -> None:
    bar, page = st.container(horizontal=True, vertical_alignment="center"), st.container()
    tables = page_context.project().tables
    script, declared, fault = None, [], None
    try:
        script = read_script(desk.draft.text, "The SQL")
        declared = form.fields(script, tables)
    except InputError as error:
        script, fault = None, error
    values, faults = fields.show(desk, declared)
    faults += [str(fault)] if fault else []
    with bar:
        st.button(
            "Run",
            f"run_{desk.draft.revision}_{desk.turn}",
            on_click=desk.request,
            args=("run", desk.draft.revision, desk.turn),
            type="primary",
            icon=":material/play_arrow:",
            disabled=desk.busy,
        )
        st.button(
            "Explain",
            on_click=desk.request,
            args=("explain",),
            icon=":material/account_tree:",
            disabled=desk.busy,
        )
        saving.show(desk, declared, values)
        st.button("New", on_click=desk.new, icon=":material/add:", type="tertiary")
        st.space("stretch")
        cap = int(
            url_widgets.select("Row cap", "cap", _CAPS, "1000", label_visibility="collapsed", width=130)
        )
        write, allow_shrink = _writing_switch()
    request = desk.draft.text, values, cap, write, allow_shrink
    asked = desk.take_ask(("run", *request))
    missing = [field.name for field in declared if field.name not in values]
    for message in faults:
        st.error(formatting.escape(message), icon=":material/error:")
    if asked and desk.busy:
        st.toast("**Not done: Run.** The script before it was still running.", duration="infinite")
    elif asked and script and not faults:
        if missing:
            tell = st.caption if asked == "open" else st.warning
            tell(formatting.escape(f"Fill in {', '.join(missing)}, and press Run."))
        elif desk.draft.text.strip():
            desk.turn, desk.last_started = desk.turn + 1, (asked, *request)
            _start(desk, script, declared, values, cap, asked, write and asked != "open", allow_shrink)
    place = desk.job.error_position if desk.job and desk.job.entry.text == desk.draft.text else None
    with page:
        editor.show(
            "Script",
            desk.draft,
            EDITOR_PIXELS,
            _PLACEHOLDER,
            tables.values(),
            place,
            lambda turn: desk.request("run", turn=turn),
            desk.turn,
        )


def _writing_switch() -> tuple[bool, bool]:
    """It belongs to one connection, and no link turns it on."""
    name, settings = page_context.workspace().connection, page_context.connection()
    hint = (
        f"The connection {name} is read-only." if settings.read_only else f"Let the script write to {name}."
    )
    refusal = page_context.role_refusal()
    closed = settings.read_only or bool(refusal)
    write = st.toggle("Write", key=f"write_{name}", disabled=closed, help=refusal or formatting.escape(hint))
    if not write or settings.embedded:
        return write, False
    hint = "Let an overwrite empty a partition, or cut it by more than half."
    return write, st.checkbox("Allow shrinking", key=f"shrink_{name}", help=hint)


def _start(
    desk: WorkbenchState,
    script: Script,
    declared: list[Parameter],
    values: dict[str, str],
    cap: int,
    asked: str,
    write: bool,
    allow_shrink: bool,
) -> None:
    job = ScriptJob(
        page_context.workspace(),
        form.typed(script, declared),
        values,
        cap,
        query=desk.saved.name if desk.saved else "",
        write=write,
        allow_shrink=allow_shrink,
        explain=asked == "explain",
    )
    desk.values = dict(values)
    desk.take(job)
    page_context.release_warehouse()
    job.wait(_PATIENCE_SECONDS)
    st.rerun()
