"""The load's run: preview, publish and undo."""

from sqlkit.ui import formatting, layout, page_context, write_buttons
from sqlkit.ui.import_file.upload import Upload
from sqlkit.ui.runs import panel


def show(upload: Upload | None) -> bool:
    """Says whether there is one."""
    if not (run := panel.run_in_url("run")):
        return False
    write_buttons.show_error("run")
    panel.show_run(run, None, "run")
    if run.is_in_effect and run.action == "load":
        label = formatting.escape(f"Query {run.short_target} in the Workbench")
        layout.page_link("workbench", label, {"table": run.target}, icon=":material/code:")
    elif (
        upload
        and (last := upload.last_load)
        and not run.active
        and page_context.snapshot().report(run.id).needs_allow_shrink
    ):
        panel.start_button(
            "Preview again, and allow shrinking",
            lambda workspace: upload.start(workspace, *last, dry_run=True, allow_shrink=True),
            None,
        )
    return True
