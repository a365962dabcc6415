"""A small OpenID provider: it signs in any name that is typed."""

import json
import secrets
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey

from tests.browser.harness import HOST

UNVERIFIED = "unverified@example.test"
EXPIRED = "lapsed@example.test"
"""The provider says that this user signed in 13 hours ago."""
_FORM = '<form method="post"><input name="email" placeholder="Email"><button>Authorize</button></form>'


@contextmanager
def openid_provider():
    """Run the provider, and yield its address."""
    with ThreadingHTTPServer((HOST, 0), _Handler) as server:
        server.issuer, server.codes = f"http://{HOST}:{server.server_port}", {}
        server.keys = KeySet([RSAKey.generate_key(2048, auto_kid=True)])
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.issuer
        server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer = self.server.issuer
        documents = {
            "/.well-known/openid-configuration": {
                "issuer": issuer,
                "authorization_endpoint": f"{issuer}/authorize",
                "token_endpoint": f"{issuer}/token",
                "jwks_uri": f"{issuer}/keys",
            },
            "/keys": self.server.keys.as_dict(private=False),
        }
        self._respond(documents.get(self.path, _FORM))

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        if self.path == "/token":
            token = jwt.encode({"alg": "RS256"}, self.server.codes.pop(form["code"]), self.server.keys)
            self._respond({"access_token": "unused", "token_type": "Bearer", "id_token": token})
            return
        request, code, now = dict(parse_qsl(urlsplit(self.path).query)), secrets.token_hex(), int(time.time())
        self.server.codes[code] = {
            "iss": self.server.issuer,
            "aud": request["client_id"],
            "nonce": request["nonce"],
            "iat": now - 13 * 3600 * (form["email"] == EXPIRED),
            "exp": now + 600,
            "sub": form["email"],
            "email": form["email"],
            "email_verified": form["email"] != UNVERIFIED,
        }
        self._respond("", f"{request['redirect_uri']}?{urlencode({'code': code, 'state': request['state']})}")

    def _respond(self, body, location=None):
        self.send_response(302 if location else 200)
        self.send_header("Content-Type", "text/html" if isinstance(body, str) else "application/json")
        if location:
            self.send_header("Location", location)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())
