"""The least of an OpenID Connect provider, on loopback. Everyone has `server.claims`."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address, url = urlsplit(self.path), self.server.url
        if address.path == "/authorize":
            asked = dict(parse_qsl(address.query))
            self.server.nonce = asked["nonce"]
            self.send_response(302)
            self.send_header(
                "Location",
                f"{asked['redirect_uri']}?{urlencode({'code': 'code', 'state': asked['state']})}",
            )
            self.end_headers()
        elif address.path == "/keys":
            self.answer({"keys": [self.server.key.as_dict(private=False)]})
        else:
            self.answer(
                {
                    "issuer": url,
                    "authorization_endpoint": f"{url}/authorize",
                    "token_endpoint": f"{url}/token",
                    "jwks_uri": f"{url}/keys",
                }
            )

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        server, now = self.server, int(time.time())
        claims = {
            "iss": server.url,
            "aud": "test",
            "sub": server.claims["email"],
            **server.claims,
            "nonce": server.nonce,
        }
        token = jwt.encode(
            {"alg": "RS256", "kid": "test"}, claims | {"iat": now, "exp": now + 600}, server.key
        )
        self.answer({"access_token": "token", "token_type": "Bearer", "id_token": token})

    def answer(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def identity_provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url, server.key = (
            f"http://127.0.0.1:{server.server_port}",
            RSAKey.generate_key(2048, {"kid": "test"}),
        )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
