import java.util.HashMap;
import java.util.Map;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hive.service.Service;
import org.apache.hive.service.cli.CLIService;
import org.apache.hive.service.cli.HiveSQLException;
import org.apache.hive.service.cli.operation.ExecuteStatementOperation;
import org.apache.hive.service.cli.operation.OperationManager;
import org.apache.hive.service.cli.session.HiveSession;
import org.apache.hive.service.cli.session.SessionManager;
import org.apache.hive.service.server.HiveServer2;

/** Hive 2.3 behind the Thrift layer of Spark 3.1, which needs one method fixed to serve Hive. */
public class StartHive {
  /** The original of this overload calls itself, and its sibling cannot take null settings. */
  static class Operations extends OperationManager {
    @Override
    public ExecuteStatementOperation newExecuteStatementOperation(
        HiveSession session, String statement, Map<String, String> settings, boolean async, long seconds)
        throws HiveSQLException {
      Map<String, String> given = new HashMap<>();
      if (settings != null) given.putAll(settings);
      return newExecuteStatementOperation(session, statement, given, async);
    }
  }

  public static void main(String[] arguments) throws ReflectiveOperationException {
    // Each job registers its metrics under a random name, and would fail if an earlier one had it.
    DefaultMetricsSystem.setMiniClusterMode(true);
    HiveConf settings = new HiveConf();
    Operations operations = new Operations();
    operations.init(settings);
    HiveServer2 hive = new HiveServer2();
    hive.init(settings);
    java.lang.reflect.Field slot = SessionManager.class.getDeclaredField("operationManager");
    slot.setAccessible(true);
    for (Service part : hive.getServices()) {
      if (part instanceof CLIService) slot.set(((CLIService) part).getSessionManager(), operations);
    }
    hive.start();
  }
}
