"""Alerts, against imitations of each service that check what its documentation requires."""

import hashlib
import hmac
import json
import logging
import time
from base64 import b64decode, b64encode
from dataclasses import replace
from email import message_from_bytes, policy
from urllib.parse import parse_qsl, urlsplit

import pytest

import sqlkit
from sqlkit import cli
from sqlkit.errors import InputError
from sqlkit.runs.records import now
from sqlkit.scheduler.alerts import Alert, send, summarize
from sqlkit.tasks.schedule import Schedule
from tests.servers.certificates import make_certificate
from tests.servers.commands import HOST
from tests.servers.imitations import server_context, serving, serving_http

TOKEN, KEY, PASSWORD = "t0ken-s3cret", "SECs3cret+key", "p@ss/s3cret"
DINGTALK, WECOM = f"/robot/send?access_token={TOKEN}", f"/cgi-bin/webhook/send?key={TOKEN}"
FEISHU, SLACK = f"/open-apis/bot/v2/hook/{TOKEN}", f"/services/T0/B0/{TOKEN}"
ALERT = Alert("sales", "prod", "2024-03-01", now(), "failed", 7, '仓库 <at user_id="all"> <@x> 1 < 2')


@pytest.fixture
def deliver(tmp_path, monkeypatch, caplog, capfd):
    def to(*urls, alert=ALERT):
        for number, url in enumerate(urls):
            monkeypatch.setenv(f"URL{number}", url)
        schedule = Schedule("@daily", webhook_secret=[f"URL{number}" for number in range(len(urls))])
        summary = summarize(send(sqlkit.open(tmp_path).project(), schedule, alert))
        assert "s3cret" not in summary + caplog.text + "".join(capfd.readouterr())
        return summary

    (tmp_path / "sqlkit.toml").touch()
    caplog.set_level(logging.DEBUG)
    return to


def signature(key, message):
    return b64encode(hmac.new(key.encode(), message.encode(), hashlib.sha256).digest()).decode()


class Chats:
    """DingTalk and Feishu bots that require a signature, a WeCom bot and a Slack webhook."""

    def __init__(self):
        self.texts = {}

    def __call__(self, request, content):
        url, body = urlsplit(request.path), json.loads(content)
        query = dict(parse_qsl(url.query))
        assert "secret" not in query and request.headers["Content-Type"] == "application/json"
        if url.path == "/robot/send":
            stamp = query.get("timestamp", "0")
            if abs(int(stamp) / 1000 - time.time()) > 3600 or query["sign"] != signature(
                KEY, f"{stamp}\n{KEY}"
            ):
                return 200, {"errcode": 310000, "errmsg": "sign not match"}
            self.texts["DingTalk"] = body[body["msgtype"]]["content"]
        elif url.path == "/cgi-bin/webhook/send":
            if query["key"] != TOKEN:
                return 200, {"errcode": 93000, "errmsg": f"invalid webhook url, hint: [{query['key']}]"}
            self.texts["WeCom"] = body[body["msgtype"]]["content"]
        elif url.path == FEISHU:
            stamp = body.get("timestamp", "0")
            if abs(int(stamp) - time.time()) > 3600 or body["sign"] != signature(f"{stamp}\n{KEY}", ""):
                return 200, {"code": 19021, "msg": "sign match fail"}
            self.texts["Feishu"] = body["content"][body["msg_type"]]
            return 200, {"code": 0, "data": {}, "msg": "success"}
        elif url.path == SLACK:
            self.texts["Slack"] = body["text"]
            return 200, "ok"
        else:
            return 410, "channel_is_archived"
        return 200, {"errcode": 0, "errmsg": "ok"}


def test_each_chat_service_gets_its_own_shape_and_its_refusals_are_noticed(deliver):
    with serving_http(chats := Chats()) as port:
        site = f"http://{HOST}:{port}"
        urls = [site + path for path in (f"{DINGTALK}&secret={KEY}", WECOM, f"{FEISHU}?secret={KEY}", SLACK)]
        assert deliver(*urls) == "DingTalk: called; WeCom: called; Feishu: called; Webhook: called"
        title = "sqlkit: sales 2024-03-01 failed on prod. 仓库"
        assert chats.texts.pop("Slack") == f'{title} &lt;at user_id="all"&gt; &lt;@x&gt; 1 &lt; 2'
        assert [*chats.texts.values()] == [f'{title} ‹at user_id="all"> ‹@x> 1 < 2'] * 3

        assert deliver(site + WECOM, alert=replace(ALERT, message="仓" * 1000)) == "called"
        assert 2040 < len(chats.texts["WeCom"].encode()) <= 2048 and chats.texts["WeCom"].endswith("仓…")

        wrong = (DINGTALK, f"{WECOM}-old", f"{FEISHU}?secret=other", f"{SLACK}-old")
        assert deliver(*(site + path for path in wrong)).split("; ") == [
            "DingTalk: refused with code 310000 (sign not match)",
            "WeCom: refused with code 93000 (invalid webhook url, hint: [***])",
            "Feishu: refused with code 19021 (sign match fail)",
            "Webhook: refused with status 410 (channel_is_archived)",
        ]


def test_an_answer_of_200_is_read(deliver):
    cases = [
        (WECOM, "<html>Sign in to this network</html>", "the answer is not one of WeCom's"),
        (SLACK, {"ok": False, "error": f"no {SLACK}"}, "refused (no /***/***/***/***)"),
        (SLACK, {"errcode": 40008}, "refused with code 40008"),
        (SLACK, {"code": 200, "msg": "fine"}, "called"),
        (SLACK, "[" * 60_000, "called"),
        (f"/a b/{TOKEN}", "", "not reached: InvalidURL"),
    ]
    with serving_http(lambda *request: (200, answer)) as port:
        for path, answer, result in cases:  # noqa: B007
            assert deliver(f"http://{HOST}:{port}{path}") == result


class MailServer:
    """It offers STARTTLS if it has a certificate, and knows every address except nobody@."""

    def __init__(self, certificate=None):
        self.certificate, self.lines, self.messages = certificate, [], []

    def handle(self, connection, *others):
        connection.sendall(b"220 ready\r\n")
        reader = connection.makefile("rb")
        while line := reader.readline().decode():
            self.lines.append(line)
            verb, reply = line[:4].upper(), "250 ok"
            if verb == "EHLO":
                reply = f"250-hello\r\n{'250-STARTTLS' if self.certificate else '250-HELP'}\r\n250 AUTH PLAIN"
            elif verb == "STAR":
                connection.sendall(b"220 go on\r\n")
                connection = server_context(self.certificate).wrap_socket(connection, server_side=True)
                reader = connection.makefile("rb")
                continue
            elif verb == "AUTH":
                given = b64decode(line.split()[-1]).decode()
                reply = "235 ok" if given == f"\0etl@example.test\0{PASSWORD}" else f"535 not {given}"
            elif verb == "RCPT" and "nobody@" in line:
                reply = "550 no such user"
            elif verb == "DATA":
                connection.sendall(b"354 go on\r\n")
                content = b"".join(iter(reader.readline, b".\r\n"))
                self.messages.append(message_from_bytes(content, policy=policy.default))
            connection.sendall(f"{reply}\r\n".encode())


def test_mail_arrives_and_a_password_travels_only_over_checked_tls(deliver, tmp_path, monkeypatch):
    certificate, account = make_certificate(tmp_path), "etl%40example.test:p%40ss%2Fs3cret"
    relay, secure, to = MailServer(), MailServer(certificate), "to=a+dw@example.test,b@example.test"
    monkeypatch.setattr("socket.getfqdn", lambda: "client.test")
    with (
        serving(relay.handle) as plain,
        serving(secure.handle) as starttls,
        serving(secure.handle, certificate) as tls,
    ):
        open_relay = f"smtp://{HOST}:{plain}?from=etl@example.test"
        assert deliver(f"{open_relay}&{to}") == "called"
        [message] = relay.messages
        assert (message["To"], message["Subject"]) == ("a+dw@example.test, b@example.test", ALERT.title)
        assert message.get_content().strip() == ALERT.text
        assert (
            deliver(f"{open_relay}&{to}&to=nobody@example.test")
            == "refused for 1 of 3 recipients with code 550"
        )
        assert deliver(open_relay) == "not sent: the URL needs ?from=ADDRESS&to=ADDRESS"
        assert "STARTTLS extension not supported" in deliver(f"smtp://{account}@{HOST}:{plain}?{to}")
        urls = f"smtp://{account}@{HOST}:{starttls}?{to}", f"smtps://{account}@{HOST}:{tls}?{to}"
        assert deliver(*urls).count("Mail: not reached: SSLCertVerificationError") == 2
        assert not any(line.startswith("AUTH") for line in relay.lines + secure.lines)

        monkeypatch.setenv("SSL_CERT_FILE", str(certificate[0]))
        assert (deliver(*urls), len(secure.messages)) == ("Mail: called; Mail: called", 2)
        assert deliver(urls[1].replace("s3cret", "s3cret-old")) == "refused the sign-in with code 535"


def test_the_test_command(tmp_path, monkeypatch, capsys):
    def call():
        with pytest.raises(SystemExit) as exit:
            cli.main(["-w", str(tmp_path), "test-alert", "All tasks", "--format", "json"])
        return exit.value.code, [tuple(row.values()) for row in json.loads(capsys.readouterr().out)]

    (tmp_path / "sqlkit.toml").write_text('[schedule]\ncron = "@daily"')
    for task, message in (("all tasks", "sends no alerts"), ("other", "There is no task")):
        with pytest.raises(InputError, match=message):
            sqlkit.open(tmp_path).test_alert(task)
    (tmp_path / "sqlkit.toml").write_text('[schedule]\ncron = "@daily"\nwebhook_secret = "ALERTS"')
    with serving_http(chats := Chats()) as port:
        monkeypatch.setenv("ALERTS", f"http://{HOST}:{port}{WECOM}")
        assert call() == (0, [("WeCom", True, "called")])
        assert chats.texts["WeCom"].startswith("sqlkit: all tasks test on local. This is a test")
        monkeypatch.setenv("ALERTS", f"http://{HOST}:{port}{FEISHU}")
        assert call() == (1, [("Feishu", False, "refused with code 19021 (sign match fail)")])
