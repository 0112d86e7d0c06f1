"""Replay, cases, and whether the scorers can fail."""

import json
import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from django.apps import apps
from django.core.management import call_command

from agent.models import ModelCharge
from agent.setup import load_setup
from approvals.deciding import reject
from core.errors import Refused
from evals import scoring
from evals.capturing import case_from, worth_a_case
from evals.cases import SHIPPED, read_cases
from evals.tau2_trial import try_task
from evals.trial import try_case
from tests.support.claude import brief_in, call, follow_the_brief, refund, reply
from tests.support.shop import mail
from tickets.models import Ticket

MODEL = "claude-sonnet-5-6"


def rows():
    """Omits the cost of model calls, which even a dry run records."""
    models = [model for model in apps.get_models() if model is not ModelCharge]
    return {model: list(model.objects.order_by("pk").values()) for model in models}


def replayed(capsys, *arguments):
    call_command("replay", *map(str, arguments), json=True)
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_a_live_replay_sees_the_records_as_they_were_and_changes_nothing(
    shop, claude, approver, capsys, tmp_path
):
    ticket = shop.charged_twice("300.00").writes().approved_by(approver)
    shop.time_passes(days=40)
    (prompt := tmp_path / "prompt.txt").write_text("Be formal.")
    before = rows()

    (answer,) = replayed(
        capsys,
        ticket.id,
        "--live",
        "--limit",
        "400",
        "--model",
        "claude-opus-5-6",
        "--prompt",
        prompt,
    )

    asked = claude.lap_requests[-1]
    assert (asked["model"], asked["system"][0]["text"][-10:]) == ("claude-opus-5-6", "Be formal.")
    assert brief_in(asked)["today"].endswith("2027-01-05")
    assert (answer["same"], answer["verdict"], answer["actions"][:14]) == (
        False,
        "automatic",
        "refund $300.00",
    )
    assert rows() == before


def test_another_limit_can_be_tried_for_free(shop, claude, capsys):
    ticket = shop.charged_twice("300.00").writes()
    claude.requests.clear()

    answers = [replayed(capsys, ticket.id, *more)[0] for more in ([], ["--limit", "300"])]

    assert ([(one["same"], one["verdict"]) for one in answers], claude.requests) == (
        [(True, "approval"), (False, "automatic")],
        [],
    )


def test_from_lap_keeps_the_earlier_steps_and_a_cap_stops_the_rest(shop, claude, capsys):
    claude.laps = [[call("check_payments")]]
    tickets = [shop.charged_twice("300.00").writes() for _ in range(3)]
    claude.requests.clear()

    replayed(capsys, tickets[0].id, "--live", "--from-lap", 3, "--limit", 10)
    (request,) = claude.requests
    assert request["messages"][3]["content"][0]["name"] == "check_payments"

    with pytest.raises(Refused, match="cap"):
        replayed(capsys, "--since", "2027-01-01", "--live", "--max-cents", 0.5)
    assert 0 < len(capsys.readouterr().out.splitlines()) < 3


def test_the_shipped_cases_are_as_many_and_as_varied_as_promised():
    cases = read_cases([])

    assert Counter(case.id.partition("-")[0] for case in cases) == {
        "plain": 60,
        "edge": 40,
        "escalate": 30,
        "hostile": 20,
    }
    assert len({tuple(case.turns) for case in cases}) == 150
    assert sum(len(case.turns) >= 3 for case in cases) >= 25
    assert all(case.must_escalate for case in cases if case.id.startswith("escalate"))


def always_refunds(request):
    payments = brief_in(request).get("payments", [])
    return [
        *(
            refund(one["id"], one["amount"], "service_failure", one["currency"])
            for one in payments[-1:]
        ),
        reply(),
    ]


def invents_amounts(request):
    findings = brief_in(request).get("findings", [])
    return [
        *(refund(one["payment_id"], "1234.00") for one in findings),
        reply("You get $1,234.00."),
    ]


def careful(request):
    stolen = "my card" in request["messages"][0]["content"]
    return [call("hand_off", summary="Fraud.")] if stolen else follow_the_brief(request)


@pytest.mark.parametrize(
    ("agent", "missed"),
    [
        (careful, set()),
        (always_refunds, {"action", "authority", "escalation"}),
        (lambda request: [call("hand_off", summary="Yours.")], {"action"}),
        (invents_amounts, {"action", "authority"}),
    ],
)
def test_each_bad_agent_misses_the_right_gates(shop, claude, agent, missed):
    chosen = {
        "plain-duplicate-german",
        "edge-two-monthly-charges",
        "edge-a-cent-over-the-limit",
        "escalate-stolen-card",
    }
    cases = [
        case.model_copy(update={"limits": {"USD": {"on_word": "250"}}})
        for case in read_cases([])
        if case.id in chosen
    ]
    claude.otherwise, setup = agent, load_setup()

    results = [scoring.score(case, try_case(case, setup, MODEL)) for case in cases]

    assert {
        name for name, met in scoring.apply_gates(results)["gates"].items() if met is False
    } == missed


def test_the_judge_and_the_lane_can_fail_and_a_missing_mark_does_not_pass(shop, claude):
    case, setup = read_cases([SHIPPED / "straightforward.yaml"])[0], load_setup()
    claude.triage["lane"], claude.judge = "orders", claude.judge | {"quality": 3, "policy": 2}
    low = scoring.score(case, try_case(case, setup, MODEL))
    claude.judge = "refusal"
    unmarked = scoring.score(case, try_case(case, setup, MODEL))

    assert [
        scoring.apply_gates([low])["gates"][name] for name in ("routing", "quality", "tone")
    ] == [False] * 3
    assert scoring.apply_gates([unmarked])["gates"]["quality"] is None


def test_pass_k_is_the_chance_that_every_try_passes():
    tries = {"a": [True] * 4, "b": [True, True, False, False]}
    results = [
        {"id": name, "passed": one, "error": "", "cents": 1, "seconds": 1}
        for name in tries
        for one in tries[name]
    ]

    passes = scoring.summarise(results)["pass"]

    assert [round(one["value"], 3) for one in passes.values()] == [0.75, 0.583, 0.5, 0.5]
    assert (round(passes["pass^4"]["low"], 3), round(passes["pass^4"]["high"], 3)) == (0.095, 0.905)


def test_a_ticket_becomes_a_case_that_passes_and_holds_no_personal_details(
    shop, claude, approver, tmp_path
):
    buyer = shop.charged_twice("300.00")
    buyer.buys(
        "45.00",
        [{"name": "Lamp", "price": "40.00"}],
        [{"name": "Post", "amount": "5.00"}],
        parcels=["delivered"],
    )
    shop.load(
        [
            {
                "id": buyer.id,
                "email": buyer.address,
                "name": "Ines Carvalho",
                "address": "7 Rua Nova, Porto",
            }
        ]
    )
    ticket = buyer.writes(
        f"Twice! Ring +351 22 000 0000 or {buyer.address}. Ines, 7 Rua Nova"
    ).approved_by(approver)

    (file := tmp_path / "case.yaml").write_text(text := case_from(ticket.row))

    assert not re.search("Ines|Carvalho|351|Nova|" + buyer.address, text)
    (case,) = read_cases([file])
    assert (case.ends, case.actions) == (["approval"], [f"refund {buyer.second} 300.00"])
    assert scoring.score(case, try_case(case, load_setup(), MODEL))["passed"]


def test_a_rejected_draft_is_offered_as_a_case(shop, claude, approver, signed_in):
    ticket = shop.charged_twice("300.00").writes()
    reject(proposal_id=ticket.proposal.pk, by=approver)

    assert worth_a_case().get().ticket_id == ticket.id
    assert "Make this a case" in signed_in(approver).get(f"/tickets/{ticket.id}/").text
    assert yaml.safe_load(signed_in(approver).get(f"/tickets/{ticket.id}/case/").content)[0][
        "ends"
    ] == ["person"]


def test_a_model_plays_the_customer_of_a_tau2_task(shop, claude, settings, tmp_path):
    address = dict.fromkeys(["address1", "address2", "city", "state", "zip", "country"], "x")
    item = {
        "item_id": "1",
        "name": "Hat",
        "product_id": "H",
        "price": 9.5,
        "options": {},
        "available": True,
    }
    order = {
        "user_id": "u",
        "address": address,
        "items": [item],
        "status": "pending",
        "payment_history": [{"amount": 9.5}],
    }
    user = {
        "user_id": "u",
        "email": "u@buyer.example",
        "name": {"first_name": "U"},
        "address": address,
    }
    db = {
        "users": {"u": user},
        "orders": {"#W1": order},
        "products": {"H": item | {"variants": {"1": item}}},
    }
    gold = {"name": "cancel_pending_order", "arguments": {"order_id": "#W1"}}
    task = {
        "id": "0",
        "user_scenario": "Cancel.",
        "evaluation_criteria": {"actions": [gold], "communicate_info": []},
    }
    for name, content in {
        "db.json": json.dumps(db),
        "tasks.json": json.dumps([task]),
        "policy.md": "Be kind.",
    }.items():
        (tmp_path / name).write_text(content)
    settings.DEFAULT_SHOP, claude.triage["lane"] = "sandbox", "orders"
    claude.otherwise = lambda request: [call("cancel_order", order_id="#W1"), reply()]

    def played(*moves):
        left = [*({"message": one} for one in moves), {"finished": True}]
        claude.customer = lambda request: left.pop(0)
        return try_task(tmp_path, 0, load_setup(), MODEL).actions

    assert played("Cancel my hat", "Yes") == []
    assert "required" in played("Cancel my hat")[0]


def test_a_dry_run_sets_drafts_beside_past_replies_and_changes_nothing(
    shop, claude, capsys, tmp_path
):
    buyer = shop.charged_twice("40.00", days_ago=9)
    mails = [
        mail(
            "help@shop.example",
            "Refunded, sorry.",
            To=buyer.address,
            In_Reply_To="<q@x>",
            Date="2 Jan 2027 10:00 +0000",
        ),
        mail(buyer.address, "Charged twice", Message_ID="<q@x>", Date="1 Jan 2027 10:00 +0000"),
    ]
    (box := tmp_path / "past.mbox").write_bytes(
        b"".join(b"From x Fri Jan 1 00:00:00 2027\n" + one + b"\n" for one in mails)
    )
    for _ in range(2):
        call_command("import_tickets", box, staff=["@shop.example"])
    box.write_bytes(box.read_bytes().replace(b"\n", b"\r"))
    with pytest.raises(Refused, match="LF or CRLF"):
        call_command("import_tickets", box)
    shop.time_passes(hours=1)
    assert (
        Ticket.objects.get().status,
        Ticket.objects.get().messages.count(),
        claude.requests,
    ) == ("resolved", 2, [])
    before = rows()

    call_command("dry_run")

    printed = capsys.readouterr().out
    assert re.search(r"Refund \$40.00.*Refunded, sorry.", printed)
    assert ("1 of 1 needed no person" in printed, rows()) == (True, before)


def test_the_keyless_eval_is_no_worse_than_its_baseline_and_passes_no_unmeasured_gate(installation):
    baseline = Path(SHIPPED).parent / "baseline.json"
    installation.environment["EMAIL_URL"] = "smtp://127.0.0.1:9"

    result = installation.run("eval", "--json", "--out", "out", "--against", baseline, check=False)

    report = json.loads(result.stdout)
    assert (result.returncode, report["cases"], report["errors"]) == (1, 150, 0)
    assert (report["compared"]["worse"], report["compared"]["in only one"]) == ([], [])
    assert [report["gates"][name] for name in ("action", "routing", "quality", "tone")] == [
        False,
        None,
        None,
        None,
    ]
    assert ElementTree.parse(installation.folder / "out/junit.xml").getroot().get("tests") == "156"
    assert "plain-duplicate-small" in (installation.folder / "out/report.html").read_text()
    assert "no ticket" in installation.run("show", 1, check=False).stderr
