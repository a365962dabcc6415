"""Mend the curly quotes of pasted SQL."""

import re

_TEXTS = re.compile(
    r"""--.*|/\*(?s:.*?)\*/|'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|`[^`]*`"""
    r"""|['‘’](?P<single>[^‘’\n]*+)[‘’]|["“”„](?P<double>[^“”\n]*+)[“”]"""
    r"""|[‘’](?P<half_single>[^'\n]*+)'|[“”](?P<half_double>[^"\n]*+)\""""
)


def straightened(text: str) -> str:
    """Those inside a string or a comment are meant, and stay."""

    def mended(found: re.Match[str]) -> str:
        if not found.lastgroup:
            return found[0]
        mark = "'" if found.lastgroup.endswith("single") else '"'
        return mark + found[found.lastgroup].replace(mark, f"\\{mark}") + mark

    return _TEXTS.sub(mended, text)
