"""What surrounds every page: navigation, the connection, errors, and the SQL behind the page."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from itertools import count
from pathlib import Path

import streamlit as st
from streamlit.navigation.page import StreamlitPage
from streamlit.runtime.scriptrunner import get_script_run_ctx

from sqlkit.errors import CancelledError, Error, RefusedError
from sqlkit.runs.worker import stop_workers
from sqlkit.scheduler import SchedulerService
from sqlkit.ui import (
    connection,
    formatting,
    middleware,
    page_context,
    sign_in,
    url_state,
    waiting,
    write_buttons,
)

_HERE = Path(__file__).parent
_KEYS = (_HERE / "keys.js").read_text(encoding="utf-8")
_WATCH_SECONDS = 2
_drawings = count()


@asynccontextmanager
async def lifespan(app: object) -> AsyncIterator[None]:
    middleware.require_safe()
    if middleware.read_only():
        yield
        return
    schedules = SchedulerService(middleware.folder().expanduser().resolve())
    schedules.start()
    yield
    # First, so that it knows its cancelled runs from those that someone cancelled on purpose.
    await asyncio.to_thread(schedules.stop)
    await asyncio.to_thread(stop_workers)


def show(sections: Mapping[str, Sequence[StreamlitPage]]) -> None:
    st.set_page_config(page_icon=str(_HERE / "icon.svg"), layout="wide", initial_sidebar_state=220)
    st.logo(str(_HERE / "logo.svg"), size="large", icon_image=str(_HERE / "icon.svg"))
    st.html(_HERE / "style.css")
    # Streamlit's own state does not tell a drawing of the page from a fragment's; browser tests need to.
    st.sidebar.html(f'<span data-rerun="{next(_drawings)}"></span>')
    st.sidebar.html(f"<span data-script></span><script>{_KEYS}</script>", unsafe_allow_javascript=True)
    page = st.navigation(sections, position="hidden" if sign_in.is_awaited() else "sidebar", expanded=True)
    st.set_page_config(page_title=f"{page.title} · sqlkit")
    try:
        if sign_in.is_awaited():
            sign_in.prompt()
            return
        sign_in.admit()
        url_state.begin(page.url_path)
        write_buttons.begin()
        with st.sidebar:
            connection.choose()
        connection.show_badge()
        workspace = page_context.workspace()
        workspace.runner().recover_in_background()
        with st.sidebar:
            st.caption(f"Workspace **{formatting.escape(workspace.root.name)}**")
            if not page_context.connection().embedded:
                hint = "Ask the cluster again, to see at once what others have written."
                st.button("Refresh", help=hint, icon=":material/refresh:", on_click=page_context.refresh)
            _watch(workspace.ledger.writes)
        waiting.begin()
        with page_context.begin() as drawing:
            page.run()
            _show_sql(drawing)
    except CancelledError as error:
        st.info(formatting.escape(str(error)), icon=":material/cancel:")
        st.button("Try again")
    except (Error, OSError) as error:
        st.error(formatting.escape(formatting.page_message(str(error))), icon=":material/error:")
        st.button("Try again", on_click=page_context.refresh)
    except Exception:
        logging.getLogger("sqlkit").exception("The page %s met a fault", page.title)
        st.error(
            "A fault in sqlkit stopped this page. The server's log has the details.", icon=":material/error:"
        )
    write_buttons.end()


@st.fragment(run_every=_WATCH_SECONDS)
def _watch(writes_when_drawn: int) -> None:
    """Show what is running, and draw the page again once someone has written."""
    try:
        page_context.role_refusal()
    except RefusedError:
        # Whoever has lost their role or their sign-in loses the page too.
        st.rerun()
    except Error:
        return
    if (context := get_script_run_ctx()) and context.fragment_ids_this_run:
        if url_state.apply_edits() or write_buttons.needs_full_rerun():
            # It came with this request, or in another fragment, which may have ended since.
            st.rerun()
        # A drawing that ends in `st.stop` can say no more.
        write_buttons.end()
    ledger = page_context.workspace().ledger
    active = ledger.active()
    for run in active:
        st.progress(min(run.done / max(run.total, 1), 1.0), formatting.escape(f"Run {run.id}: {run.name}"))
    if not active and ledger.writes != writes_when_drawn:
        st.rerun()


def _show_sql(drawing: page_context.PageContext) -> None:
    if drawing.queries:
        box = st.expander("SQL behind this page", icon=":material/code:", on_change="rerun", key="page_sql")
        for sql in dict.fromkeys(drawing.engine.render(q, pretty=True) for q in drawing.queries if box.open):
            box.code(sql, "sql")
