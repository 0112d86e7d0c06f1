"""A real IMAP server (pymap) that also takes OAuth tokens, and a server that issues them."""

import asyncio
import imaplib
import threading
import time
from argparse import Namespace
from urllib.parse import parse_qsl

from proxyprotocol.sock import SocketInfoLocal
from pymap.backend.dict import Config, DictBackend, Login
from pymap.exceptions import InvalidAuth
from pymap.imap import IMAPServer
from pysasl import SASLAuth
from pysasl.creds.external import ExternalCredentials, ExternalVerificationRequired

from tests.support.loopback import Answer, Loopback, free_port

ADDRESS, PASSWORD = "help@shop.example", "mailbox-password"


class Imap:
    def __init__(self, tokens=()):
        self.port, self.tokens = free_port(), tokens
        self.url = f"imap://127.0.0.1:{self.port}"

    def delivers(self, raw, *, seconds_ago=0):
        with self._client() as client:
            client.append("INBOX", "", time.time() - seconds_ago, raw)

    def unseen(self):
        with self._client() as client:
            client.select("INBOX", readonly=True)
            return len(client.search(None, "UNSEEN")[1][0].split())

    def _client(self):
        client = imaplib.IMAP4("127.0.0.1", self.port, timeout=30)
        client.login(ADDRESS, PASSWORD)
        return client

    async def _start(self):
        tokens = self.tokens

        class WithOAuth(Config):
            tls_auth = SASLAuth.named([b"PLAIN", b"XOAUTH2"])

        class TokenLogin(Login):
            async def authenticate(self, credentials):
                if not isinstance(credentials, ExternalCredentials):
                    return await super().authenticate(credentials)
                try:
                    credentials.verify(None)
                except ExternalVerificationRequired as bearer:
                    if bearer.token not in tokens:
                        raise InvalidAuth from None
                return self.demo_user_identity

        user = {"demo_data": False, "demo_user": ADDRESS, "demo_password": PASSWORD}
        config = WithOAuth(
            Namespace(passlib_cfg=None, proxy_protocol="noop"),
            host=None,
            port=0,
            tls_enabled=False,
            **user,
        )
        login = TokenLogin(config)
        await DictBackend._add_demo_user(config, login)

        async def serve(reader, writer):
            await IMAPServer(login, config)(reader, writer, SocketInfoLocal(writer))

        return await asyncio.start_server(serve, "127.0.0.1", self.port)

    def __enter__(self):
        self.loop = asyncio.new_event_loop()
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        self.server = asyncio.run_coroutine_threadsafe(self._start(), self.loop).result()
        return self

    def __exit__(self, *error):
        self.loop.call_soon_threadsafe(self.server.close)
        asyncio.run_coroutine_threadsafe(self.server.wait_closed(), self.loop).result(10)
        self.loop.call_soon_threadsafe(self.loop.stop)


class TokenServer(Loopback):
    """Like Microsoft's, it replaces the refresh token each time."""

    def __init__(self):
        self.grant, self.tokens = "the-code", set()

    def handle(self, method, path, headers, body):
        form = dict(parse_qsl(body.decode()))
        given = form.get("code") or form.get("refresh_token")
        if (given, form["client_secret"]) != (self.grant, "client-secret"):
            raise Answer(400, {"error": "invalid_grant"})
        self.grant += "+"
        self.tokens.clear()
        self.tokens.add(token := f"access-{len(self.grant)}")
        return {"access_token": token, "refresh_token": self.grant, "expires_in": 3600}
