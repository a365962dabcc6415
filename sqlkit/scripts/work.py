"""What carries out each kind of statement but SELECT."""

from collections.abc import Callable
from typing import Any

from sqlkit.scripts import creating, dropping, inserting, load_data, partitions, settings, showing
from sqlkit.scripts import statements as s
from sqlkit.scripts.context import Context

WORK: dict[type[s.Statement], Callable[[Context, Any], None]] = {
    s.Use: showing.use,
    s.Set: settings.set_value,
    s.AddJar: settings.add_jar,
    s.ShowNames: showing.names,
    s.ShowTable: showing.table,
    s.ShowPartitions: partitions.show,
    s.CreateDatabase: creating.database,
    s.CreateTable: creating.table,
    s.CreateView: creating.view,
    s.DropDatabase: dropping.database,
    s.Drop: dropping.table_or_view,
    s.SetProperties: dropping.set_properties,
    s.Insert: inserting.insert,
    s.LoadData: load_data.load,
    s.Truncate: partitions.truncate,
    s.AddPartitions: partitions.add,
    s.DropPartitions: partitions.drop,
    s.Repair: partitions.repair,
}
