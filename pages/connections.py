"""The Connections page: add or change a connection, and see what `doctor` says of it."""

from sqlkit.ui import connections

connections.show()
