"""One reading of a workspace folder."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from sqlglot import exp

from sqlkit.errors import InputError, RefusedError
from sqlkit.project.access import User, local_user
from sqlkit.project.config_files import TomlFile, read_text, unknown_name
from sqlkit.project.local_metastore import LocalMetastore, ViewEntry, find_partition_folders, read_metastore
from sqlkit.project.restore_swap import await_restore
from sqlkit.project.settings import EMBEDDED, WORKSPACE_FORMAT, Connection, Settings
from sqlkit.project.stores import require_known_format
from sqlkit.project.task_files import TaskFile, mapped_tables, maps_tables
from sqlkit.sql.capabilities import Capabilities
from sqlkit.sql.ddl import parse_tables
from sqlkit.sql.files.dialects import HIVE
from sqlkit.sql.files.sql_file import SqlFile, parse_sql_file
from sqlkit.sql.rewriting.mapping import TableMapping, resolve
from sqlkit.sql.rewriting.substitution import Overlay, apply_overlays, expand_views
from sqlkit.sql.slices import Partition
from sqlkit.sql.tables import Table, full_name, short_name

_parse_tables = lru_cache(maxsize=256)(parse_tables)


class Project:
    """Reads each file once; make a new one to see edits. Tasks and mappings are those of one connection."""

    def __init__(self, root: Path, connection: str | None = None, visitor: User | None = None) -> None:
        self.root, self.visitor = root, visitor
        self.state_folder = root / ".sqlkit"
        await_restore(root)
        if not (root / "sqlkit.toml").is_file():
            raise InputError(
                f"{root} is not a workspace: it has no sqlkit.toml. "
                "Name one with -w, or make one with `sqlkit init DIR`."
            )
        file = TomlFile(root / "sqlkit.toml", "sqlkit.toml")
        if isinstance(found := file.data.get("format"), int):
            require_known_format("sqlkit.toml", found, WORKSPACE_FORMAT)
        self.settings = file.convert(Settings)
        if visitor:
            visitor.role(self.settings.sharing)
        self.connections = {EMBEDDED: Connection(), **self.settings.connections}
        self.connection_name = connection or self.settings.default_connection
        self._mappings: dict[Table, TableMapping] = {}
        self.task_cache: dict[tuple[Project, str], Any] | None = None
        """If set, `read_task` reads each task only once. Copies share it, so the project is in the key."""
        self.overlays: Mapping[str, Overlay] = {}
        """In a preview of several tasks: the stored tables, as the tasks before would leave them."""

    def connection(self, name: str) -> Connection:
        if name not in self.connections:
            raise unknown_name("connection", name, self.connections)
        return self.connections[name]

    @property
    def capabilities(self) -> Capabilities:
        return self.connection(self.connection_name).capabilities

    def is_folder_table(self, table: Table) -> bool:
        """Whether this connection reads `table` from a folder of the workspace, and stores no rows for it."""
        return table.external and self.capabilities.landing_folders

    @property
    def embedded(self) -> bool:
        return self.connection(self.connection_name).embedded

    @property
    def user(self) -> str:
        """Whom records name."""
        return (self.visitor and self.visitor.name) or local_user()

    def role_refusal(self) -> str | None:
        """Why this person may not write. The roles are read anew, since a tab can stay open for days."""
        return self.visitor.refusal(Project(self.root).settings.sharing) if self.visitor else None

    def require_operator(self) -> None:
        if refusal := self.role_refusal():
            raise RefusedError(refusal)

    def require_writable(self, connection: str, table: str) -> None:
        """`table` is a stored table's name."""
        self.require_operator()
        settings, name = self.connection(connection), short_name(table)
        if not settings.may_write(table):
            state = "is read-only" if settings.read_only else f"may not write {name}"
            raise RefusedError(
                f'The connection {connection} {state}. To allow it, list "{name}" under writable, in '
                f"[connections.{connection}] of sqlkit.toml."
            )

    def require_work_database(self) -> None:
        """For work that stages rows and publishes none."""
        self.require_operator()
        name, settings = self.connection_name, self.connection(self.connection_name)
        if settings.read_only:
            raise RefusedError(
                f"The connection {name} is read-only, and a shadow needs room for its rows. List "
                f'"{settings.work_database}.*" under writable, in [connections.{name}] of sqlkit.toml.'
            )

    def origin(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def sql_file(self, path: Path, dialect: str = HIVE) -> SqlFile:
        return parse_sql_file(read_text(path, self.origin(path)), self.origin(path), dialect)

    def sql_paths(self, folder: Path) -> list[Path]:
        return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() == ".sql")

    def warehouse_folder(self, connection: str) -> Path:
        return self.state_folder / "warehouses" / connection

    @cached_property
    def metastore(self) -> LocalMetastore:
        """What scripts have made in this embedded warehouse. A cluster has its own metastore."""
        return (
            read_metastore(self.warehouse_folder(self.connection_name)) if self.embedded else LocalMetastore()
        )

    def set_metastore(self, made: LocalMetastore) -> None:
        self.metastore = made
        vars(self).pop("tables", None)

    def keeps_rows_on_drop(self, name: str) -> bool:
        """Whether a table is external though it has no folder."""
        return (
            name not in self.defined
            and name in self.metastore.tables
            and self.metastore.tables[name].outlives
        )

    @cached_property
    def tables(self) -> dict[str, Table]:
        """Those of tables/, and those that scripts have made. Of two with one name, tables/ has the word."""
        made = {name: each.table for name, each in self.metastore.tables.items() if name not in self.defined}
        return self.defined | made

    @property
    def views(self) -> dict[str, ViewEntry]:
        """Those that scripts have made. The engine never sees one, only its SELECT."""
        return {name: view for name, view in self.metastore.views.items() if name not in self.tables}

    @cached_property
    def defined(self) -> dict[str, Table]:
        """The tables of tables/."""
        tables: dict[str, Table] = {}
        for path in self.sql_paths(self.root / "tables"):
            origin = self.origin(path)
            for table in _parse_tables(read_text(path, origin), origin):
                if table.name in tables:
                    raise InputError(f"{origin}: {table.short_name} is defined a second time.")
                tables[table.name] = table
        return tables

    def table(self, name: str) -> Table:
        if table := self.tables.get(full_name(name)):
            return table
        same = [table for table in self.tables.values() if table.name.endswith(f".{name.lower()}")]
        if len(same) == 1:
            return same[0]
        raise unknown_name("table", name, (table.short_name for table in self.tables.values()))

    def task_folders(self) -> dict[str, Path]:
        return {path.name.lower(): path for path in sorted(self.root.glob("tasks/[!._]*")) if path.is_dir()}

    def task_file(self, folder: Path) -> TaskFile:
        path = folder / "task.toml"
        return TaskFile(path, self.origin(path), self.connection_name, self.connections.keys())

    @cached_property
    def mapped(self) -> dict[str, TaskFile]:
        paths = (folder / "task.toml" for folder in self.task_folders().values())
        found = mapped_tables(self.task_file(p.parent) for p in paths if p.is_file() and maps_tables(p))
        for name in found.keys() - self.tables.keys() if found else ():
            known = (table.short_name for table in self.tables.values())
            raise found[name].error(name.rpartition(".")[2], unknown_name("table", short_name(name), known))
        return found

    def mapping(self, table: Table) -> TableMapping:
        if table not in self._mappings:
            # The embedded warehouse's external tables are the workspace's own folders.
            file = None if table.external and self.embedded else self.mapped.get(table.name)
            spec = file.mapping(table.name) if file else None
            try:
                self._mappings[table] = TableMapping(
                    table, spec, file.origin if file else "", file.text if file else ""
                )
            except InputError as error:
                assert file
                place = table.name.rpartition(".")[2]
                raise file.error(place, f"in the mapping of {table.short_name}, {error}") from None
        return self._mappings[table]

    def stored_name(self, name: str) -> str:
        return self.stored(self.tables[name]).name if name in self.tables else name

    def stored(self, table: Table) -> Table:
        """A table's definition, with the names that it has on this connection."""
        return self.mapping(table).stored

    def resolve(self, query: exp.Query) -> exp.Query:
        """A query that speaks of tables/, as the engine must be asked it."""
        return self.apply_overlays(self.with_views(self.apply_mappings(query)))

    def with_views(self, query: exp.Query) -> exp.Query:
        """A query of stored tables, with the SELECT of each view that a script has made in its place."""
        return expand_views(query, {name: view.sql for name, view in self.views.items()})

    def as_stored(self) -> "Project":
        """The workspace for those who call tables by their stored names."""
        seen = copy(self)
        seen.tables = {table.name: table for table in map(self.stored, self.tables.values())}
        seen.mapped, seen._mappings = {}, {}
        return seen

    def apply_overlays(self, query: exp.Query) -> exp.Query:
        """A query of stored tables, with the rows of `overlays` in their place."""
        return apply_overlays(query, self.overlays)

    def with_overlays(self, overlays: Mapping[str, Overlay]) -> "Project":
        seen = copy(self)
        seen.overlays = overlays
        return seen

    def apply_mappings(self, query: exp.Query) -> exp.Query:
        """A query that speaks of tables/, as one of the stored tables."""
        return resolve(query, lambda name: self.mapping(self.tables[name]) if name in self.mapped else None)

    def query_paths(self) -> dict[str, Path]:
        return {path.stem.lower(): path for path in self.sql_paths(self.root / "queries")}

    def query(self, name: str) -> SqlFile:
        paths = self.query_paths()
        if name.lower() not in paths:
            raise unknown_name("saved query", name, paths)
        return self.sql_file(paths[name.lower()])

    def landing_folder(self, table: Table) -> Path:
        """An external table's folder. Only someone at the command line can have put it outside landing/."""
        return self._folder(table, table.location or ".")

    def partition_folders(self, table: Table) -> dict[Partition, Path]:
        """An external table's partitions: those that scripts have added, or for one of tables/, all."""
        if table.name in self.defined or table.name not in self.metastore.tables:
            return find_partition_folders(self.landing_folder(table), table)
        added = self.metastore.tables[table.name].partitions
        return {each.values: self._folder(table, each.location) for each in added}

    def in_landing(self, path: Path) -> bool:
        return (self.root / "landing").resolve() in path.resolve().parents

    def _folder(self, table: Table, location: str) -> Path:
        folder = (self.root / location).resolve()
        made = None if table.name in self.defined else self.metastore.tables.get(table.name)
        if not self.in_landing(folder) and not any(map(folder.is_relative_to, made.named if made else ())):
            raise InputError(f"The LOCATION of {table.short_name} must be a folder under landing/.")
        return folder
