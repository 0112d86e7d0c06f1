from collections.abc import Callable
from functools import cache
from zoneinfo import available_timezones

from allauth.mfa.utils import is_mfa_enabled
from django.conf import settings
from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest, HttpResponse
from django.middleware.csp import ContentSecurityPolicyMiddleware
from django.shortcuts import redirect
from django.urls import resolve
from django.utils import timezone

type View = Callable[[HttpRequest], HttpResponse]

SMALL_BODY_BYTES = 2_500_000
_zones = cache(available_timezones)
# These check their secret before they read a body.
TAKE_FILES = ("/api/", "/webhooks/mail/")
PROBE_PATHS = ("/healthz", "/metrics")


class ContentSecurityPolicyOutsideAdmin(ContentSecurityPolicyMiddleware):
    """The admin's theme needs inline styles and eval. No other page gets them."""

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if request.path.startswith("/admin/"):
            return response
        return super().process_response(request, response)


def serve_probes(view: View) -> View:
    """Monitors call by IP address or service name, so these paths skip the check of the host."""

    def dispatch(request: HttpRequest) -> HttpResponse:
        handler = resolve(request.path_info).func if request.path_info in PROBE_PATHS else view
        response: HttpResponse = handler(request)
        return response

    return dispatch


def limit_bodies(view: View) -> View:
    """Only those whom we know may send something as large as a mail."""

    def limited(request: HttpRequest) -> HttpResponse:
        length = request.META.get("CONTENT_LENGTH", "")
        if length.isdecimal() and int(length) > SMALL_BODY_BYTES:
            known = request.path.startswith(TAKE_FILES) or request.user.is_authenticated
            most = settings.DATA_UPLOAD_MAX_MEMORY_SIZE if known else SMALL_BODY_BYTES
            if int(length) > most:
                problem = f"The request is larger than {most / 10**6:g} MB."
                return HttpResponse(problem, status=413, content_type="text/plain")
        return view(request)

    return limited


def in_the_readers_zone(view: View) -> View:
    """Only for looking: what a POST writes, such as a receipt, is in the shop's zone."""

    def localised(request: HttpRequest) -> HttpResponse:
        zone = request.COOKIES.get("zone", "")
        with timezone.override(zone if request.method == "GET" and zone in _zones() else None):
            return view(request)

    return localised


def require_a_second_factor(view: View) -> View:
    if not settings.REQUIRE_TWO_FACTOR:
        raise MiddlewareNotUsed

    def guarded(request: HttpRequest) -> HttpResponse:
        user = request.user
        # Someone without a password signs in through the provider, which has its own.
        exempt = not user.is_authenticated or not user.has_usable_password()
        if exempt or request.path.startswith(("/account/", "/logout/")) or is_mfa_enabled(user):
            return view(request)
        return redirect("mfa_activate_totp")

    return guarded
