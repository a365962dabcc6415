"""What the importer finds in shell scripts and schedulers' macros. No workspace is needed for that."""

import io
from datetime import datetime
from functools import partial

import pytest

from sqlkit.authoring.importing.business_date import DateVariables, read_dates
from sqlkit.authoring.importing.jobs import read_jobs
from sqlkit.authoring.importing.sources import Sources
from sqlkit.errors import InputError
from sqlkit.tasks.script.dates import DerivedDate

DAY = datetime(2024, 3, 2, 5)
INSERT = "insert overwrite table t select"
YESTERDAY = "d=${1:-$(date -d yesterday +%F)}\n"


def jobs_of(files, **variables):
    """In a file, « x » is short for a call of Hive that inserts x."""
    texts = {name: text.replace("«", f'hive -e "{INSERT}').replace(" »", '"') for name, text in files.items()}
    openers = {name: partial(io.BytesIO, text.encode()) for name, text in texts.items()}
    return read_jobs(Sources("project", openers), variables)


def sql_on_the_day(job):
    """Return what a task made from the job would run for 2024-03-02, or the job's error."""
    try:
        if job.error:
            raise job.error
        dates = read_dates(job)
    except InputError as error:
        return str(error)
    variables = DateVariables(pattern := dates.format or "yyyy-MM-dd", [job])
    sql = variables.fill(job, dates)
    for name, (shift, format) in {variables.business_date: ("", None), **variables.derived}.items():
        value = DerivedDate.read(shift, format or pattern).at(DAY)
        for namespace in ("", "hivevar:", "hiveconf:"):
            sql = sql.replace(f"${{{namespace}{name}}}", value)
    return " ".join(sql.replace(INSERT, "").split())


SCRIPTS = {
    # How the date is given.
    "if [ $# -eq 1 ]; then d=$1; else d=`date -d '1 days ago' +%Y%m%d`; fi; « $d »": "20240302;",
    "d=$1; [ -z \"$d\" ] && d=$(date -d -1day +%Y/%m/%d); « '$d' »": "'2024/03/02';",
    '[ -n "$2" ] && d=$2 || d=$(date -v-1d +%Y%m%d); « $d »': "20240302;",
    "if [ x$1 = x ]; then echo usage; exit 1; fi; day=$1; « '$day' »": "'2024-03-02';",
    "d=$(date -d '-1 day' +%Y%m%d); db=a\n"
    "while getopts d:b: o; do case $o in d) d=$OPTARG;; v) v=1;; esac; done; « $d »": "20240302;",
    "day=2020-06-14; before=$(date -d \"$day -1 day\" +%F); « '$day', '$before' »": (
        "'2024-03-02', '2024-03-01';"
    ),
    f"{YESTERDAY}since=2020-01-01; « '$d', '$since' »": "'2024-03-02', '2020-01-01';",
    "h=$(date -d '-1 hour' +%Y%m%d%H); « $h, ${h:0:8}, ${h:8:2} »": "2024030205, 20240302, 05;",
    # Dates that are derived from it.
    f"{YESTERDAY}« '${{d//-/}}', '${{d:0:7}}', '${{d%-*}}-15', '$(echo $d | sed s/-//g)' »": (
        "'20240302', '2024-03', '2024-03-15', '20240302';"
    ),
    f"{YESTERDAY}m=$(date -d $d +%Y-%m-01); e=$(date -d \"$m -1 day\" '+%F 23:59:59'); « '$m', '$e' »": (
        "'2024-03-01', '2024-02-29 23:59:59';"
    ),
    f"{YESTERDAY}m=`date -d $d +%-m`; q=$((($m-1)/3+1)); « $m, $q, '$(date +%F)' »": "3, 1, '2024-03-03';",
    "declare -A on=$(date +'([day]=%F [year]=%Y)'); « '${on[day]}', ${on[year]} »": "'2024-03-02', 2024;",
    "« '$[yyyy-MM-dd-1]', $[yyyyMMdd-7*1], $[add_months(yyyyMM,-1)], ${system.biz.date} »": (
        "'2024-03-02', 20240225, 202402, 20240302;"
    ),
    "« ${bdp.system.bizdate}, ${yyyymmdd-2}, '$[yyyy-mm-dd]' »": "20240302, 20240229, '2024-03-03';",
    "« '{{ ds }}', {{ tomorrow_ds_nodash }}, '{{ macros.ds_add(ds, -2) }}' »": (
        "'2024-03-02', 20240303, '2024-02-29';"
    ),
    # How the SQL reaches Hive.
    f"{YESTERDAY}hive <<EOF | tee log\n{INSERT} '$d', '`date -d $d +%Y`', '\\$.a', '$ b'\nEOF": (
        "'2024-03-02', '2024', '$.a', '$ b';"
    ),
    f"{YESTERDAY}cd /x && hive -d on=$d <<'EOF'\n{INSERT} '${{on}}', '$1'\nEOF": "'2024-03-02', '$1';",
    f'{YESTERDAY}sed "s/#DAY#/$d/g" /opt/sql/a.hql > $$.sql; hive -f $$.sql': "'2024-03-02';",
    f'{YESTERDAY}cp $HOME/sql/a.hql b; sed -i -e "s|#DAY#|$d|" b\n'
    "cat b | $HIVE_HOME/bin/hive": "'2024-03-02';",
    f'. ./env.conf; run() {{ local q="$*"; sudo -u hive $CLIENT -e "$q" >> log 2>&1; }}; run {INSERT} $N': (
        "use shop; 7;"
    ),
    f"nohup spark-sql --conf spark.sql.shuffle.partitions=4 --database a -e '{INSERT} 1' &": (
        "use a; set spark.sql.shuffle.partitions=4; 1;"
    ),
    f'for n in 1 2; do sql="$sql {INSERT} $n;"; done; eval \'hive -e "$sql"\'': "1; 2;",
    f"hive -e 'use a; create table x as select 1'; hive -e '{INSERT} * from a.x'; hive -e 'drop table a.x'": (
        "use a; create table x as select 1; use default; * from a.x; use default; drop table a.x;"
    ),
    # What only a run could tell is refused, at its line.
    "\nlast=$(hdfs dfs -ls /x)\n« '$last' »": "line 2: the SQL depends on the output of `hdfs`",
    "« `id` »": "depends on the output of `id`",
    f"{YESTERDAY}if [ ${{d:8:2}} = 01 ]; then « 1 »; fi": "line 2: whether this job runs",
    f"{YESTERDAY}[ ${{d:8:2}} != 01 ] && exit 0\n« 1 »": "line 2: whether this job runs",
    "while read n; do « 1 »; done < list": "depends on a loop",
    "if hostname | grep -q prod; then n=1; else n=2; fi; « $n »": "Set it with --var n=VALUE",
    "city=$1\n« '$city' »": "line 2: ${city} has no value. Give it one with --var city=VALUE",
    "first_day=$1; last_day=$2; « '$first_day', '$last_day' »": "is a second date",
    "hive -e 'insert overwrite table t{ } select 1'": "needs the name of a table",
    "hive -f missing.hql": "the file missing.hql",
    "« '{{ ds | upper }}' »": "a macro that sqlkit does not know",
}
BESIDE = {
    "sql/a.hql": f"{INSERT} '#DAY#'",
    "bin/env.conf": "N=7\nCLIENT='beeline -u jdbc:hive2://h:10000/shop -n me -p secret'",
}


def test_each_way_to_write_a_job():
    wrong = {}
    for script, expected in SCRIPTS.items():
        jobs, rows = jobs_of({"bin/job.sh": script, **BESIDE})
        found = [sql_on_the_day(job) for job in jobs if job.is_from_shell]
        if not (found == [expected] or (len(found) == 1 and expected[-1] != ";" and expected in found[0])):
            wrong[script] = found or [row.message for row in rows]
    assert not wrong, "\n".join(map(str, wrong.items()))


def test_a_branch_is_a_job_however_it_is_chosen():
    script = """
        case $1 in a|b) n=1;; c) n=2;; *) echo usage; exit 1;; esac
        if [ "$2"x = "full"x ]; then n=3$n; fi
        « $n »"""
    jobs, _ = jobs_of({"job.sh": script})
    assert {job.label: sql_on_the_day(job) for job in jobs} == {
        **{"a": "1;", "b": "1;", "c": "2;"},
        **{"a_full": "31;", "b_full": "31;", "c_full": "32;"},
    }


def test_variables_in_sql():
    def sql(text, **variables):
        return sql_on_the_day(*jobs_of({"job.sql": text}, **variables)[0])

    # A date that is set for one run is not frozen, and the script's own constants stay as they are written.
    assert sql(f"set hivevar:day=2019-07-26;\nset hivevar:n=5;\n{INSERT} '${{day}}', ${{n}} -- ${{x}}") == (
        "-- set hivevar:day=2019-07-26; set hivevar:n=5; '2024-03-02', ${n}; -- ${x}"
    )
    assert sql(f"set n=5; {INSERT} ${{n}}, ${{day}}", day="20190726") == "set n=5; 5, 20240302;"
    assert sql(f"{INSERT} '$do_date', '$.a', '#fff', '$user'") == "'2024-03-02', '$.a', '#fff', '$user';"
    two = f"set hivevar:a_day=2019-07-26;\nset hivevar:b_day=2019-07-01;\n{INSERT} '${{a_day}}', '${{b_day}}'"
    assert "line 3: ${b_day} is a second date" in sql(two)
    assert sql(two, b_day="${yyyy-mm-dd-1}").endswith("'2024-03-02', '2024-03-01';")
    assert sql(two, b_day="2019-07-01").endswith("'2024-03-02', '2019-07-01';")
    assert "--var db=VALUE" in sql(f"{INSERT} * from ${{db}}.a")


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("a=xx\n" + "a=$a$a\n" * 40, "longer than"),
        ("f() { f; }; f", "may nest"),
        ("if true; then", "not valid bash"),
        ("a=" + "$(echo " * 2000 + ")" * 2000, "nested too deeply"),
    ],
    ids=["size", "recursion", "syntax", "depth"],
)
def test_a_script_past_a_limit_is_refused_alone(script, message):
    jobs, [row] = jobs_of({"bad.sh": f"hive -e x\n{script}", "good.sh": "« 1 »"})
    assert (len(jobs), row.file, row.status) == (1, "bad.sh", "refused") and message in row.message
