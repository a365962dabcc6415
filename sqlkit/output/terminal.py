"""Print messages and the debug log on standard error, with control characters escaped."""

import logging
import re
import sys

# A terminal would obey these instead of showing them.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class _MessageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_message(f"{record.name}: {self.format(record)}")


_LOG_HANDLER = _MessageHandler()


def print_message(message: str) -> None:
    print("\n".join(map(escape_controls, message.split("\n"))), file=sys.stderr)


def log_to_stderr() -> None:
    """Print sqlkit's own debug log. Other libraries' logs stay off, since they could hold secrets."""
    logger = logging.getLogger("sqlkit")
    logger.setLevel(logging.DEBUG)
    logger.addHandler(_LOG_HANDLER)


def escape_controls(text: str) -> str:
    return _CONTROLS.sub(lambda match: repr(match[0])[1:-1], text)
