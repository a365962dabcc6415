"""What `doctor` says of the connection and its tables, and the mappings that it proposes."""

import streamlit as st

from sqlkit.ui import colours, formatting, grids, layout, page_context, write_buttons

_TONES = {"ok": colours.GOOD, "note": colours.NEUTRAL, "problem": colours.BAD}


def show() -> None:
    workspace = page_context.workspace()
    key = f"remarks_{workspace.connection}"
    with st.container(horizontal=True, vertical_alignment="center"):
        asked = write_buttons.clicked(
            "Examine the tables", "examine", type="primary", icon=":material/stethoscope:"
        )
        st.caption("Compares every task's tables with those on this connection. It changes none.")
    if asked:
        with st.spinner("Examining", show_time=True):
            st.session_state[key] = [
                {**each, "message": formatting.page_message(each["message"])} for each in workspace.doctor()
            ]
    if not (remarks := st.session_state.get(key)):
        hint = "Where a name or a label differs, you get a mapping to put in the task's file."
        layout.empty_state("Do your tables suit the tasks?", hint)
        return
    if not any(remark["status"] == "problem" or remark["proposal"] for remark in remarks):
        st.success("Every table suits its tasks.", icon=":material/check_circle:")
    for remark in remarks:
        if remark["proposal"]:
            layout.section(remark["subject"], remark["message"])
            st.code(remark["proposal"], "toml", wrap_lines=True)
        elif remark["status"] == "problem":
            st.error(formatting.escape(f"{remark['subject']}: {remark['message']}"), icon=":material/error:")
    if others := [remark for remark in remarks if remark["status"] != "problem" and not remark["proposal"]]:
        rows = [{name.capitalize(): r[name] for name in ("status", "subject", "message")} for r in others]
        grids.marked_grid(rows, [{"Status": _TONES[remark["status"]]} for remark in others], {}, max_rows=16)
