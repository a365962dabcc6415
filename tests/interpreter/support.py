from sqlkit.interpreter import read_script


def results(ws, text, values=None, cap=None, **options):
    return list(ws.script_session(**{"write": True, **options}).run(read_script(text), values, cap))


def column(ws, sql):
    return ws.sql(sql)[0].to_pylist()
