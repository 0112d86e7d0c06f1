"""What customers have sent. Only staff get it, and never as something that a browser would run."""

from contextlib import suppress

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.utils.csp import CSP
from django.utils.http import content_disposition_header
from django.views.decorators.cache import cache_control
from django.views.decorators.csp import csp_override

from core.web import requires
from tickets.files import HEIF, IMAGE_ERRORS, OTHER, convert_to_jpeg
from tickets.mail.reading import read_mail
from tickets.models import Attachment, Original

MAX_PREVIEW_SIDE = 4096


@requires("tickets.view_ticket")
@csp_override({"default-src": [CSP.NONE], "sandbox": ["allow-downloads"]})
@cache_control(private=True, max_age=3600)
def attachment(request: HttpRequest, pk: int) -> HttpResponse:
    file = get_object_or_404(Attachment.objects.defer(None), pk=pk)
    if file.content_type == HEIF:
        with suppress(*IMAGE_ERRORS):
            jpeg = convert_to_jpeg(file.content, max_side=MAX_PREVIEW_SIDE)
            return HttpResponse(jpeg, content_type="image/jpeg")
    elif file.is_image:
        return HttpResponse(file.content, content_type=file.content_type)
    return _download(file.content, file.name)


@requires("tickets.view_ticket")
def original(request: HttpRequest, pk: int) -> HttpResponse:
    raw = bytes(get_object_or_404(Original, pk=pk).raw)
    if "download" in request.GET:
        return _download(raw, f"message-{pk}.eml")
    return HttpResponse(read_mail(raw).whole_text, content_type="text/plain; charset=utf-8")


def _download(content: bytes | memoryview, name: str) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(content, content_type=OTHER, headers=headers)
