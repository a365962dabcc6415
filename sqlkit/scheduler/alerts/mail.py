"""Send an alert by mail, to a URL such as smtps://USER:PASSWORD@HOST?from=ADDRESS&to=ADDRESS,ADDRESS."""

import smtplib
import ssl
from contextlib import closing, suppress
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from urllib.parse import SplitResult, unquote

from sqlkit.scheduler.alerts.base import Alert, UndeliveredError, parameters, without_secrets


def send_mail(url: SplitResult, alert: Alert, seconds: float) -> None:
    message = _message(url, alert)
    try:
        with closing(_connect(url, seconds)) as server:
            if url.username:
                if url.scheme == "smtp":
                    # This raises if the server has no TLS, so a password never travels in the clear.
                    server.starttls(context=ssl.create_default_context())
                server.login(unquote(url.username), unquote(url.password or ""))
            if refused := server.send_message(message):
                raise smtplib.SMTPRecipientsRefused(refused)
            with suppress(OSError):
                server.quit()
    except smtplib.SMTPNotSupportedError as error:
        raise UndeliveredError(f"not sent: {without_secrets(error, url)}") from None
    except smtplib.SMTPRecipientsRefused as error:
        codes = ", ".join(sorted({str(code) for code, _ in error.recipients.values()}))
        share = f"{len(error.recipients)} of {len(message['To'].addresses)}"
        raise UndeliveredError(f"refused for {share} recipients with code {codes}") from None
    except smtplib.SMTPResponseException as error:
        # The server's own words could quote the password in base64.
        what = " the sign-in" if isinstance(error, smtplib.SMTPAuthenticationError) else ""
        raise UndeliveredError(f"refused{what} with code {error.smtp_code}") from None


def _connect(url: SplitResult, seconds: float) -> smtplib.SMTP:
    host = str(url.hostname)
    if url.scheme == "smtps":
        return smtplib.SMTP_SSL(host, url.port or 465, timeout=seconds, context=ssl.create_default_context())
    return smtplib.SMTP(host, url.port or (587 if url.username else 25), timeout=seconds)


def _message(url: SplitResult, alert: Alert) -> EmailMessage:
    given = parameters(url)
    sender = dict(given).get("from") or unquote(url.username or "")
    recipients = ",".join(value for name, value in given if name == "to")
    if "@" not in sender or "@" not in recipients:
        raise UndeliveredError("not sent: the URL needs ?from=ADDRESS&to=ADDRESS")
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = sender, recipients, alert.title
    message["Date"], message["Message-ID"] = formatdate(), make_msgid(domain="sqlkit.invalid")
    message.set_content(alert.text, cte="quoted-printable")
    return message
