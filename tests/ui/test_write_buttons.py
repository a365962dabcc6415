import streamlit as st

from sqlkit.ui import write_buttons


def test_a_click_that_came_with_a_fragments_request_gets_a_full_rerun(monkeypatch):
    monkeypatch.setattr(st, "session_state", {})
    callbacks = []

    def clicked(depends_on):
        return write_buttons.clicked(
            "Go", "go", depends_on, lambda label, key, on_click: callbacks.append(on_click)
        )

    assert not clicked(2013)
    callbacks[0]()
    assert write_buttons.needs_full_rerun()
    write_buttons.run_pending_actions()
    # A rerun that does not use the click must not be repeated forever.
    assert not clicked(2016) and not write_buttons.needs_full_rerun()
    assert clicked(2013)
