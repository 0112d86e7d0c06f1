"""Every page in Chromium, at desk and phone width, light and dark."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from approvals.models import Limit
from tests.support.shop import photo
from tickets.models import Widget

PAGES = "queue tasks reviews tickets dashboard runbook setup playground account/password"


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (375, "dark")])
def test_axe_finds_nothing_serious_and_nothing_overflows(
    shop, claude, lead, visit, page, width, scheme
):
    shop.charged_twice("30.00", processor="manual").writes()
    done = shop.charged_twice("30.00").writes(files={"card.png": photo((90, 90))})
    waiting = shop.charged_twice("300.00").writes()
    widget = Widget.objects.create(name="Shop", origins="https://shop.example")
    paths = [f"/{name}/" for name in PAGES.split()]
    paths += [f"/tickets/{done.id}/", f"/tickets/{waiting.id}/", "/tickets/?status=all"]
    paths += [f"/chat/{widget.pk}/", "/no-such-page/", "/admin/", "/admin/approvals/proposal/"]
    paths += [f"/admin/approvals/limit/{Limit.objects.get().pk}/change/"]
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)

    faults = []
    for path in paths:
        visit(lead, path)
        faults += [
            (path, fault["id"], node["html"][:150])
            for fault in Axe().run(page).response["violations"]
            if fault["impact"] in {"serious", "critical"}
            for node in fault["nodes"][:2]
        ]
        if page.evaluate("document.documentElement.scrollWidth") > width:
            faults.append((path, "It scrolls sideways."))
    assert faults == []


def test_times_are_in_the_readers_zone(shop, claude, approver, browser, site, signed_in):
    ticket = shop.charged_twice("30.00").writes()
    with browser.new_context(timezone_id="Asia/Tokyo") as context:
        cookies = signed_in(approver).cookies.items()
        context.add_cookies([{"name": name, "value": c.value, "url": site} for name, c in cookies])
        page = context.new_page()
        page.goto(f"{site}/tickets/")
        page.goto(f"{site}/tickets/{ticket.id}/")

        expect(page.locator(".message .when").first).to_contain_text("21:00")
