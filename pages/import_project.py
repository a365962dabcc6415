"""The Import jobs page: upload a Hive project as a ZIP file, see what it would become, and import it."""

from sqlkit.ui import layout
from sqlkit.ui.import_project import form

layout.header("Import jobs", "A Hive project's DDL and scripts become tables and tasks. No script is run.")
form.show()
