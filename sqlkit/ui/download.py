"""A button whose file is made at the click."""

import mimetypes
from collections.abc import Callable
from threading import Timer
from typing import Any
from uuid import uuid4

import streamlit as st
from streamlit import runtime

_KEPT_SECONDS = 120
_ANY_TYPE = "application/octet-stream"


def button(label: str, make: Callable[[], bytes], file_name: str, **more: Any) -> None:
    kind = mimetypes.guess_type(file_name)[0] or _ANY_TYPE

    def made() -> bytes:
        # Streamlit deletes such a file once any two scripts have ended, which on a busy server is before the
        # browser asks for it. It names files by their content, so a reference of our own keeps this one.
        content, files, place = make(), runtime.get_instance().media_file_mgr, uuid4().hex
        files.add(content, kind, place, file_name, is_for_static_download=True)
        release = Timer(_KEPT_SECONDS, files.add, (b"", _ANY_TYPE, place))
        release.daemon = True
        release.start()
        return content

    st.download_button(label, made, file_name, kind, icon=":material/download:", on_click="ignore", **more)
