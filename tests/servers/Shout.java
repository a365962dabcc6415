import org.apache.hadoop.hive.ql.exec.UDF;

/** A user's own function, for a script to load from a jar. */
public class Shout extends UDF {
    public String evaluate(String text) {
        return text == null ? null : text.toUpperCase() + "!";
    }
}
