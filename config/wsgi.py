from collections.abc import Iterable
from shutil import copyfileobj
from tempfile import SpooledTemporaryFile
from wsgiref.types import StartResponse, WSGIEnvironment

from django.conf import settings
from django.core.handlers.wsgi import LimitedStream
from django.core.wsgi import get_wsgi_application

import config.celery  # noqa: F401

django_application = get_wsgi_application()


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    """Give a chunked body the Content-Length without which Django reads it as empty."""
    if "HTTP_TRANSFER_ENCODING" not in environ or not environ.get("wsgi.input_terminated"):
        return django_application(environ, start_response)
    with SpooledTemporaryFile(settings.FILE_UPLOAD_MAX_MEMORY_SIZE) as body:
        # One byte past the limit is enough for `limit_bodies` to refuse the request.
        max_length = settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1
        copyfileobj(LimitedStream(environ["wsgi.input"], max_length), body)
        environ |= {"wsgi.input": body, "CONTENT_LENGTH": str(body.tell())}
        body.seek(0)
        return django_application(environ, start_response)
