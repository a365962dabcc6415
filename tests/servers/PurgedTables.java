import java.io.IOException;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hive.metastore.MetaStoreEventListener;
import org.apache.hadoop.hive.metastore.MetaStorePreEventListener;
import org.apache.hadoop.hive.metastore.TableType;
import org.apache.hadoop.hive.metastore.api.MetaException;
import org.apache.hadoop.hive.metastore.api.Table;
import org.apache.hadoop.hive.metastore.events.DropTableEvent;
import org.apache.hadoop.hive.metastore.events.PreCreateTableEvent;
import org.apache.hadoop.hive.metastore.events.PreEventContext;

/** Two listeners with which Hive 2.3 imitates Hive 4: a new table is external, but owns its files. */
public class PurgedTables {
  static final String PURGE = "external.table.purge";

  public static class OnCreate extends MetaStorePreEventListener {
    public OnCreate(Configuration settings) {
      super(settings);
    }

    @Override
    public void onEvent(PreEventContext context) {
      if (context.getEventType() != PreEventContext.PreEventType.CREATE_TABLE) return;
      Table created = ((PreCreateTableEvent) context).getTable();
      Map<String, String> properties = created.getParameters();
      boolean isManaged = TableType.MANAGED_TABLE.name().equals(created.getTableType());
      if (isManaged && !Boolean.parseBoolean(properties.get("transactional"))) {
        created.setTableType(TableType.EXTERNAL_TABLE.name());
        properties.put("EXTERNAL", "TRUE");
        properties.put("TRANSLATED_TO_EXTERNAL", "TRUE");
        properties.put(PURGE, "TRUE");
      }
    }
  }

  public static class OnDrop extends MetaStoreEventListener {
    public OnDrop(Configuration settings) {
      super(settings);
    }

    @Override
    public void onDropTable(DropTableEvent dropped) throws MetaException {
      if (Boolean.parseBoolean(dropped.getTable().getParameters().get(PURGE))) {
        Path files = new Path(dropped.getTable().getSd().getLocation());
        try {
          files.getFileSystem(getConf()).delete(files, true);
        } catch (IOException failure) {
          throw new MetaException(failure.getMessage());
        }
      }
    }
  }
}
