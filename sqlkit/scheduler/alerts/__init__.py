"""Send alerts to chat services, webhooks and mail. A destination is a URL, which is a secret.

Apprise is not used, because it counts a refusal by DingTalk or WeCom as delivered, cannot sign for Feishu,
and logs URLs.
"""

from sqlkit.scheduler.alerts.base import Alert, Delivery
from sqlkit.scheduler.alerts.sending import send, send_test, summarize

__all__ = ["Alert", "Delivery", "send", "send_test", "summarize"]
