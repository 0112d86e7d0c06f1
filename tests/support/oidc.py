"""An OpenID Connect provider on loopback, which insists on the client's secret and on PKCE."""

import base64
import hashlib
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.loopback import Answer, Loopback


class Provider(Loopback):
    client_id, secret = "interlock", "the-clients-secret"

    def __init__(self):
        self.person, self.asked = {}, {}
        self.key = rsa.generate_private_key(65537, 2048)

    def handle(self, method, path, headers, body):
        match urlsplit(path).path:
            case "/.well-known/openid-configuration":
                names = ("authorization", "token", "userinfo")
                endpoints = {f"{name}_endpoint": f"{self.url}/{name}" for name in names}
                return {"issuer": self.url, "jwks_uri": f"{self.url}/keys", **endpoints}
            case "/authorization":
                self.asked = dict(parse_qsl(urlsplit(path).query))
                answer = urlencode({"code": "the-code", "state": self.asked["state"]})
                raise Answer(302, b"", {"Location": f"{self.asked['redirect_uri']}?{answer}"})
            case "/token":
                return self._tokens(dict(parse_qsl(body.decode())))
            case "/userinfo" if headers["Authorization"] == "Bearer the-token":
                return self.person
        raise Answer(404, {})

    def _tokens(self, form):
        digest = hashlib.sha256(form["code_verifier"].encode()).digest()
        challenge = base64.urlsafe_b64encode(digest).decode().rstrip("=")
        if (form["client_secret"], challenge) != (self.secret, self.asked["code_challenge"]):
            raise Answer(400, {"error": "invalid_grant"})
        now = int(time.time())
        claims = {"iss": self.url, "aud": self.client_id, "iat": now, "exp": now + 60}
        id_token = jwt.encode(claims | self.person, jwt.Key.load(self.key, "RS256"), "RS256")
        return {"access_token": "the-token", "token_type": "Bearer", "id_token": id_token}
