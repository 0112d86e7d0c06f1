"""The scripted Messages API behind each cloud provider's routes, credentials and restrictions."""

import json
import re
from urllib.parse import parse_qs

import jwt
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.claude import Claude, error
from tests.support.loopback import Answer


class Bedrock(Claude):
    region, access_key, secret_key = "eu-west-1", "AKIALOOPBACK", "loopback-secret"

    def get_environment(self, directory):
        return {
            "AWS_REGION": self.region,
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "ANTHROPIC_BEDROCK_BASE_URL": self.url,
        }

    def handle(self, method, path, headers, body):
        if not self._is_authorized(path, headers, body):
            raise Answer(403, {"message": "The security token included in the request is invalid."})
        route = re.fullmatch(r"/model/(?:eu|global)\.anthropic\.([\w-]+)/invoke", path)
        if not route:
            raise Answer(400, {"message": "The provided model identifier is invalid."})
        request = json.loads(body)
        for name in request.keys() & {"cache_control", "model"}:
            self.rejected.append(name)
            raise Answer(400, {"message": f"{name}: Extra inputs are not permitted"})
        version = request.pop("anthropic_version")
        return self.create_message(request | {"model": route[1]}, version)

    def _is_authorized(self, path, headers, body):
        authorization = headers.get("Authorization", "")
        signed = re.search(r"SignedHeaders=(\S+), Signature=(\w+)", authorization)
        if not signed:
            return authorization == f"Bearer {self.key}"
        signed_headers = {name: headers[name] for name in signed[1].split(";")}
        request = AWSRequest("POST", self.url + path, signed_headers, body)
        request.context["timestamp"] = headers["X-Amz-Date"]
        signer = SigV4Auth(Credentials(self.access_key, self.secret_key), "bedrock", self.region)
        text = signer.string_to_sign(request, signer.canonical_request(request))
        return signer.signature(text, request) == signed[2]


class Vertex(Claude):
    def get_environment(self, directory):
        self.private_key = rsa.generate_private_key(65537, 2048)
        pem = self.private_key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        account = {
            "type": "service_account",
            "client_email": "interlock@shop.example",
            "private_key": pem.decode(),
            "token_uri": f"{self.url}/token",
        }
        (key_file := directory / "service-account.json").write_text(json.dumps(account))
        return {
            "CLOUD_ML_REGION": "global",
            "ANTHROPIC_VERTEX_PROJECT_ID": "shop",
            "GOOGLE_APPLICATION_CREDENTIALS": str(key_file),
            "ANTHROPIC_VERTEX_BASE_URL": f"{self.url}/v1",
        }

    def handle(self, method, path, headers, body):
        if path == "/token":
            return self._issue_token(parse_qs(body.decode())["assertion"][0])
        if headers.get("Authorization") != f"Bearer {self.key}":
            raise Answer(401, [{"error": {"message": "Bad token", "status": "UNAUTHENTICATED"}}])
        prefix = "/v1/projects/shop/locations/global/publishers/anthropic/models/"
        request = json.loads(body)
        route = re.fullmatch(rf"{prefix}([\w-]+):rawPredict", path)
        if not route or "model" in request:
            raise Answer(404, {"error": {"message": "No such model", "status": "NOT_FOUND"}})
        version = request.pop("anthropic_version")
        return self.create_message(request | {"model": route[1]}, version)

    def _issue_token(self, assertion):
        audience = "https://oauth2.googleapis.com/token"
        public_key = jwt.Key.load(self.private_key.public_key(), "RS256")
        try:
            claims = jwt.decode(assertion, public_key, ["RS256"], audience=audience)
        except jwt.PyJWTError:
            raise Answer(400, {"error": "invalid_grant"}) from None
        if claims["scope"] != "https://www.googleapis.com/auth/cloud-platform":
            raise Answer(400, {"error": "invalid_scope"})
        return {"access_token": self.key, "expires_in": 3600}


class Foundry(Claude):
    def get_environment(self, directory):
        return {
            "ANTHROPIC_FOUNDRY_API_KEY": self.key,
            "ANTHROPIC_FOUNDRY_BASE_URL": f"{self.url}/anthropic/",
        }

    def handle(self, method, path, headers, body):
        if headers.get("x-api-key") != self.key:
            raise Answer(401, {"error": {"code": "401", "message": "Invalid subscription key"}})
        if path != "/anthropic/v1/messages":
            raise error(404, "not_found_error", "no such route")
        return self.create_message(json.loads(body), headers["anthropic-version"])
