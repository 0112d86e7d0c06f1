"""Reads a help centre's pages through its sitemap, and again each night."""

from datetime import timedelta
from urllib.parse import urlsplit
from xml.etree import ElementTree

from django.db.models import Q
from django.utils import timezone

from core.errors import Refused
from core.fetching import Gone, fetch
from core.leases import Lease
from memory.jobs import EMBED, EVERYTHING, READ_HELP_CENTRE
from memory.models import HelpCentre, Policy
from memory.policies import import_policies
from memory.policy_files import policy_from_html

MOST_PAGES = 5000
MOST_SITEMAPS = 50
NIGHTLY_AT = 3


def read_those_due() -> None:
    now = timezone.localtime()
    tonight = now.replace(hour=NIGHTLY_AT, minute=0, second=0)
    last_night = tonight if tonight <= now else tonight - timedelta(days=1)
    for centre in HelpCentre.objects.filter(Q(read_at=None) | Q(read_at__lt=last_night)):
        READ_HELP_CENTRE.enqueue(centre.pk)


def read_help_centre(lease: Lease) -> None:
    row = HelpCentre.objects.filter(pk=lease.subject)
    for centre in row.all():
        row.update(read_at=timezone.now())
        try:
            row.update(problem=_import_pages(centre) or "")
        except Refused as error:
            row.update(problem=f"Nothing was changed. {error}")


def _import_pages(centre: HelpCentre) -> str | None:
    """Return a warning if some pages were unreachable. Those keep their last version."""
    hosts = [urlsplit(centre.sitemap).hostname or ""]
    pages = [
        url for url in _listed(centre.sitemap, hosts) if urlsplit(url).path.startswith(centre.under)
    ]
    if not 0 < len(pages) <= MOST_PAGES:
        raise Refused(f"The sitemap lists {len(pages):,} pages, not 1 to {MOST_PAGES:,}.")
    policies: list[Policy] = []
    unread = {}
    for url in pages:
        try:
            page = fetch(url, hosts=hosts)
            if "html" in page.content_type:
                policies.append(policy_from_html(url, page.content))
                policies[-1].url = url
        except Gone:
            continue
        except Refused as error:
            unread[url] = f"{url}: {error}"
    import_policies(policies, origin=centre.sitemap, seen=set(unread))
    EMBED.enqueue(EVERYTHING)
    return f"{len(unread)} not read, such as {next(iter(unread.values()))}" if unread else None


def _listed(sitemap: str, hosts: list[str]) -> list[str]:
    sitemaps, pages = [sitemap], []
    for url in sitemaps:
        if len(sitemaps) > MOST_SITEMAPS:
            raise Refused(f"The sitemap has over {MOST_SITEMAPS} parts.")
        try:
            root = ElementTree.fromstring(fetch(url, hosts=hosts, most_bytes=50_000_000).content)
        except ElementTree.ParseError as error:
            raise Refused(f"{url} is not a sitemap in XML.") from error
        sitemaps += [(one.text or "").strip() for one in root.iterfind("{*}sitemap/{*}loc")]
        pages += [(one.text or "").strip() for one in root.iterfind("{*}url/{*}loc")]
    return list(dict.fromkeys(pages))
