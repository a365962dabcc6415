"""An alert, the result of sending it, and the handling of secret URLs that all destinations share."""

import re
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import SplitResult, parse_qsl, unquote

DELIVERED = "called"
_MAX_REASON_LENGTH = 160


class UndeliveredError(Exception):
    """An alert did not arrive. The text says why, and has no part of the URL."""


@dataclass(frozen=True)
class Alert:
    task: str
    connection: str
    partition: str
    due: datetime
    status: str
    """failed, missed, late or test."""
    run: int | None
    message: str

    @property
    def title(self) -> str:
        words = ("sqlkit:", self.task, self.partition, self.status, "on", self.connection)
        return " ".join(filter(None, words))

    @property
    def text(self) -> str:
        return f"{self.title}. {self.message}"


@dataclass(frozen=True)
class Delivery:
    """The result of sending an alert to one destination."""

    service: str
    result: str

    @property
    def delivered(self) -> bool:
        return self.result == DELIVERED


def parameters(url: SplitResult) -> list[tuple[str, str]]:
    """Return a URL's parameters. A + is kept, since keys and mail addresses have them."""
    return parse_qsl(url.query.replace("+", "%2B"))


def without_secrets(answer: object, url: SplitResult, public_path: str = "") -> str:
    """Return a server's reason in one short line, without whatever it quotes of the URL."""
    pieces = [url.username, url.password, url.hostname, *url.path.replace(public_path, "", 1).split("/")]
    pieces += [parameter.split("=", 1)[-1] for parameter in url.query.split("&")]
    secrets = {form for piece in pieces if piece for form in (piece, unquote(piece))}
    text = str(answer)
    for secret in sorted(secrets, key=len, reverse=True):
        # A short piece, such as v2, may also be a part of an ordinary word.
        pattern = re.escape(secret) if len(secret) > 3 else rf"(?<!\w){re.escape(secret)}(?!\w)"
        text = re.sub(pattern, "***", text, flags=re.IGNORECASE)
    # A signature is not in the configured URL, and a token may be quoted in another encoding.
    text = re.sub(r"[\w%+/=-]{32,}", "***", text, flags=re.ASCII)
    printable = "".join(character for character in " ".join(text.split()) if character.isprintable())
    return printable[:_MAX_REASON_LENGTH].rstrip(". ")
