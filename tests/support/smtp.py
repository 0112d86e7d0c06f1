import base64
import re
from email import message_from_bytes, policy
from uuid import uuid4

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.loopback import free_port

AUTHENTICATION_FAILURE = "535 5.7.139 Authentication unsuccessful"


class Smtp:
    """A real SMTP server that keeps what it is given.

    With `username`, only that user may sign in. With `tls_context`, STARTTLS must come first.
    """

    def __init__(self, *, password=None, tokens=(), username=None, tls_context=None):
        self.password, self.tokens, self.username = password, tokens, username
        self.port, self.mails, self.next_answers = free_port(), [], []
        self.outage_response, self.recipient_responses = None, {}
        self.replaces_message_id = False  # As Amazon SES does.
        self.attempt_count = 0
        self.url = f"smtp://127.0.0.1:{self.port}"
        self.controller = Controller(
            self,
            hostname="127.0.0.1",
            port=self.port,
            server_hostname="mx",
            authenticator=self.check_password,
            tls_context=tls_context,
            require_starttls=bool(tls_context),
            auth_require_tls=bool(tls_context),
        )

    async def auth_XOAUTH2(self, server, arguments):
        given = base64.b64decode(arguments[1]).decode()
        match = re.fullmatch("user=(.+)\1auth=Bearer (.+)\1\1", given)
        return self.build_auth_result(match and match[1], bool(match) and match[2] in self.tokens)

    def check_password(self, server, session, envelope, mechanism, given):
        is_valid = given.password.decode() == self.password
        return self.build_auth_result(given.login.decode(), is_valid)

    def build_auth_result(self, username, is_secret_valid):
        if is_secret_valid and self.username in {None, username}:
            return AuthResult(success=True)
        return AuthResult(success=False, handled=False, message=AUTHENTICATION_FAILURE)

    async def handle_MAIL(self, server, session, envelope, address, options):
        self.attempt_count += 1
        if self.outage_response:
            return self.outage_response
        if self.password and not session.authenticated:
            return "530 5.7.0 Authentication required"
        envelope.mail_from = address
        return "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.recipient_responses:
            return self.recipient_responses[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.next_answers:
            return self.next_answers.pop(0)
        mail = message_from_bytes(envelope.content, policy=policy.default)
        if self.replaces_message_id:
            mail.replace_header("Message-ID", f"<{uuid4()}@relay.example>")
        mail.recipients = envelope.rcpt_tos
        self.mails.append(mail)
        return "250 OK"

    def __enter__(self):
        self.controller.start()
        return self

    def __exit__(self, *error):
        self.controller.stop()
