"""The checklist and the playground."""

from playwright.sync_api import expect

from tests.support.claude import reply
from tests.support.database import everything_stored
from tickets.models import Mailbox


def test_a_new_installation_opens_on_a_checklist_whose_steps_can_be_tested(
    lead, visit, page, claude, settings
):
    def test(step):
        page.get_by_role("button", name=f"Test: {step}").click()
        return expect(page.locator(f"#{step.lower()}"))

    claude.otherwise = [reply()]
    visit(lead, "/")
    expect(page.get_by_text("Not tested")).to_have_count(9)

    test("Model").to_contain_text("Ready")
    test("Ledger").to_contain_text("There are no payments yet")
    settings.ANTHROPIC_API_KEY = ""
    test("Model").to_contain_text("Failed")
    Mailbox.objects.create(address="help@shop.example", provider="webhook")
    test("Mail").to_contain_text("ANYMAIL_WEBHOOK_SECRET")


def test_the_playground_shows_what_would_happen_and_changes_nothing(shop, claude, lead, signed_in):
    small, large = shop.charged_twice("30.00"), shop.charged_twice("300.00")
    client, before = signed_in(lead), everything_stored()

    def write(customer):
        return client.post("/playground/", {"customer": customer, "text": "I paid twice."}).text

    assert "would go ahead with no person" in write(small.id)
    assert "would wait for an approver" in (page := write(large.id))
    assert "$300.00" in page
    assert "$300.00" not in write("")
    assert "no customer" in write("nobody")
    assert everything_stored() == before
