"""Actions on the Workbench and the Import page, for several test modules."""

from playwright.sync_api import expect


def editor(app, label="Script"):
    return app.main.get_by_role("textbox", name=label, exact=True)


def write(app, text, label="Script"):
    with app.expect_rerun():
        editor(app, label).fill(text)
        editor(app, label).blur()


def run(app, text=None):
    if text:
        write(app, text)
    with app.expect_rerun():
        app.main.locator('[class*="st-key-run_"] button:visible').click()


def switch_writing(app):
    with app.expect_rerun():
        app.main.get_by_text("Write", exact=True).click()


def save(app, name):
    app.main.get_by_test_id("stPopoverButton").filter(has_text="Save").click()
    app.page.get_by_label("Name", exact=True).fill(name)
    app.click("Save to queries")


def drop_file(app, path):
    app.main.locator("input[type=file]").set_input_files(path)
    expect(app.main.get_by_role("combobox", name="Encoding")).to_be_visible()
    app.wait_until_idle()
