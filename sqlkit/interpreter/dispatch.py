"""What carries out each kind of statement but SELECT."""

from collections.abc import Callable
from typing import Any

from sqlkit.interpreter import create, drop, insert, load_data, partitions, settings, show
from sqlkit.interpreter.context import Context
from sqlkit.interpreter.parse import statements as s

WORK: dict[type[s.Statement], Callable[[Context, Any], None]] = {
    s.Use: show.use,
    s.Set: settings.set_value,
    s.AddJar: settings.add_jar,
    s.ShowNames: show.names,
    s.ShowTable: show.table,
    s.ShowPartitions: partitions.show,
    s.CreateDatabase: create.database,
    s.CreateTable: create.table,
    s.CreateView: create.view,
    s.DropDatabase: drop.database,
    s.Drop: drop.table_or_view,
    s.SetProperties: drop.set_properties,
    s.Insert: insert.insert,
    s.LoadData: load_data.load,
    s.Truncate: partitions.truncate,
    s.AddPartitions: partitions.add,
    s.DropPartitions: partitions.drop,
    s.RepairTable: partitions.repair,
}
