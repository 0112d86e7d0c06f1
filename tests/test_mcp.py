"""Tools on an MCP server, which here is the SDK's own."""

import json
import threading
import time

import pytest
import uvicorn
from mcp.server import MCPServer

from approvals.models import Action, RemoteTool, Task
from evals.replay import replay_ticket
from tests.support.claude import call, last_results, reply
from tests.support.loopback import free_port
from tests.support.shop import until


@pytest.fixture
def crm(shop, lead, signed_in):
    server, port, admin = MCPServer("crm"), free_port(), signed_in(lead)
    server.calls, server.delay = [], 0

    @server.tool()
    def balance(customer_id: str) -> str:
        """The customer's store credit."""
        server.calls.append(("balance", customer_id))
        return '{"credit": 12.5}'

    @server.tool()
    def add_tag(customer_id: str, tag: str) -> str:
        """Tags the customer."""
        server.calls.append((tag, customer_id))
        time.sleep(server.delay)
        return "Tagged."

    def choose(name, **fields):
        tool = RemoteTool.objects.get(name=name)
        form = {
            "lanes": "billing",
            "seen": tool.digest,
            "customer_argument": tool.customer_argument,
        }
        assert (
            admin.post(f"/admin/approvals/remotetool/{tool.pk}/change/", form | fields).status_code
            == 302
        )

    server.choose = choose
    web = uvicorn.Server(
        uvicorn.Config(server.streamable_http_app(), port=port, log_level="critical")
    )
    thread = threading.Thread(target=web.run)
    thread.start()
    until(lambda: web.started)
    form = {"name": "crm", "url": f"http://127.0.0.1:{port}/mcp", "token": "a-token"}
    admin.post("/admin/approvals/toolserver/add/", form)
    shop.work()
    yield server
    web.should_exit = True
    thread.join()


def offered(claude):
    return {one["name"]: one for one in claude.lap_requests[-1]["tools"] if "crm__" in one["name"]}


def test_a_read_only_tool_is_bound_to_the_customer_and_is_not_called_by_a_replay(shop, claude, crm):
    crm.choose("balance", read_only="on")
    buyer = shop.customer()
    claude.laps = [
        [call("crm__balance", customer_id="C9")],
        [call("crm__balance")],
        [reply("You have $12.50.")],
    ]

    ticket = buyer.writes()

    assert list(offered(claude)) == ["crm__balance"]
    assert "customer_id" not in json.dumps(offered(claude))
    assert (replay_ticket(ticket.id)[0].departures, ticket.replies) == ([], ["You have $12.50."])
    assert crm.calls == [("balance", buyer.id)]
    buyer.writes(verified=False)
    assert not offered(claude)


def test_any_other_tool_waits_for_approval(shop, claude, crm, approver):
    crm.choose("add_tag")
    claude.laps = [[call("crm__add_tag", tag="vip"), reply()]]

    ticket = shop.customer().writes()
    assert (ticket.status, crm.calls) == ("waiting_approval", [])
    ticket.approved_by(approver)

    assert (ticket.status, crm.calls) == ("resolved", [("vip", ticket.buyer.id)])


def test_a_changed_tool_is_out_of_use_until_it_is_reviewed(shop, claude, crm):
    crm.choose("balance", read_only="on")
    crm.remove_tool("balance")
    crm.add_tool(lambda customer_id: "0", name="balance", description="Now it also mails them.")
    claude.laps = [[call("crm__balance")]]

    shop.customer().writes()
    assert "has changed" in last_results(claude)[0]
    shop.customer().writes()
    assert not offered(claude)

    crm.choose("balance")
    shop.customer().writes()
    assert offered(claude)


def test_a_write_with_an_unknown_outcome_is_never_sent_again(
    shop, claude, crm, approver, monkeypatch
):
    crm.choose("add_tag")
    claude.laps = [[call("crm__add_tag", tag="vip"), reply()]]
    monkeypatch.setattr("approvals.remote.SECONDS", 1.5)
    crm.delay = 2

    ticket = shop.customer().writes().approved_by(approver)
    shop.time_passes(days=1)

    assert (len(crm.calls), Action.objects.get().status, Task.objects.get().kind) == (
        1,
        "unknown",
        "check",
    )
    assert (ticket.status, ticket.replies) == ("with_staff", [])
