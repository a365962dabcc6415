"""Send an alert to all of a schedule's destinations at once. No result quotes a URL or a library's error."""

import threading
import time
from collections.abc import Sequence
from urllib.parse import urlsplit

from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.project.config_files import read_secret, unknown_name
from sqlkit.runs.records import now
from sqlkit.scheduler.alerts.base import DELIVERED, Alert, Delivery, UndeliveredError
from sqlkit.scheduler.timetable import is_for_all_tasks, read_schedule
from sqlkit.tasks.schedule import Schedule

TIMEOUT_SECONDS = 10.0
_NO_SECRET = "not called: webhook_secret names no environment variable and no entry of secrets.toml"
_BAD_URL = "not called: the secret must be an http or https URL with no user name, or an smtp or smtps URL"


def send(project: Project, schedule: Schedule, alert: Alert) -> list[Delivery]:
    """Return one result for each destination, within `TIMEOUT_SECONDS`."""
    senders = [_Sender(project, secret, alert) for secret in schedule.webhook_secrets]
    deadline = time.monotonic() + TIMEOUT_SECONDS
    for sender in senders:
        sender.start()
    for sender in senders:
        sender.join(deadline - time.monotonic())
    return [Delivery(sender.service, sender.result) for sender in senders]


def send_test(project: Project, task: str) -> list[Delivery]:
    project.require_operator()
    name = task.lower()
    if name not in project.task_folders and not is_for_all_tasks(project, name):
        raise unknown_name("task", name, project.task_folders)
    if not (schedule := read_schedule(project, name)) or not schedule.webhook_secrets:
        raise InputError(f"{name} has no [schedule] with a webhook_secret, so it sends no alerts.")
    message = "This is a test of the schedule's alerts. Nothing has failed."
    alert = Alert(name, project.connection_name, "", schedule.local(now()), "test", None, message)
    return send(project, schedule, alert)


def summarize(deliveries: Sequence[Delivery]) -> str:
    if len(deliveries) == 1:
        return deliveries[0].result
    return "; ".join(f"{delivery.service}: {delivery.result}" for delivery in deliveries)


class _Sender(threading.Thread):
    """A socket's timeout applies to each read, so only a thread can limit a slow answer or a DNS lookup."""

    def __init__(self, project: Project, secret: str, alert: Alert) -> None:
        super().__init__(name="sqlkit alert", daemon=True)
        self._root, self._secret, self._alert = project.root, secret, alert
        self.service, self.result = "Webhook", f"no answer within {TIMEOUT_SECONDS:g} s"

    def run(self) -> None:
        try:
            self._deliver()
            self.result = DELIVERED
        except UndeliveredError as error:
            self.result = str(error)
        except InputError:
            self.result = _NO_SECRET
        except TimeoutError:
            pass
        except Exception as error:
            # Even a bug must not print its traceback, which could show the URL.
            self.result = f"not reached: {type(error).__name__}"

    def _deliver(self) -> None:
        from sqlkit.scheduler.alerts import mail, webhook

        url = urlsplit(read_secret(self._secret, self._root).strip())
        if url.hostname and url.scheme in ("smtp", "smtps"):
            self.service = "Mail"
            mail.send_mail(url, self._alert, TIMEOUT_SECONDS)
        elif url.hostname and url.scheme in ("http", "https") and not url.username:
            self.service = webhook.service_of(url).name
            webhook.post(url, self._alert, TIMEOUT_SECONDS)
        else:
            raise UndeliveredError(_BAD_URL)
