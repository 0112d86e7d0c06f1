"""MCP schemas, names and results that the Messages API does not take as they are."""

import pytest
from mcp_types import EmbeddedResource, ImageContent, TextResourceContents

from approvals.models import RemoteTool, ToolServer
from approvals.remote import refresh
from tests.support.claude import call, last_results, reply
from tests.test_mcp import crm, offered  # noqa: F401

UNION_SCHEMA = {
    "type": "object",
    "$defs": {"ByCode": {"properties": {"code": {"type": "string"}}, "required": ["code"]}},
    "allOf": [{"properties": {"customer_id": {"type": "string"}}, "required": ["customer_id"]}],
    "anyOf": [
        {"$ref": "#/$defs/ByCode"},
        {"properties": {"number": {"type": "integer"}}, "required": ["number"]},
    ],
}


@pytest.fixture
def add_tool(crm):  # noqa: F811
    def add(name, function, schema=None):
        crm.add_tool(function, name=name, structured_output=False)
        if schema:
            crm._tool_manager.get_tool(name).parameters = schema
        refresh(ToolServer.objects.get())
        tool = RemoteTool.objects.filter(name=name)
        tool.update(lanes=["billing"], read_only=True, reviewed_digest=tool.get().digest)

    return add


def find_voucher(customer_id: str, code: str = "", number: int = 0):
    return f"Voucher {code} of {customer_id}"


def test_top_level_union_is_flattened_and_still_enforced(shop, claude, add_tool):
    add_tool("voucher", find_voucher, UNION_SCHEMA)
    claude.laps = [[call("crm__voucher", code="A"), call("crm__voucher")], [reply()]]

    ticket = shop.customer().writes()

    assert list(offered(claude)["crm__voucher"]["input_schema"]["properties"]) == ["code", "number"]
    found, refused = last_results(claude)
    assert f"Voucher A of {ticket.buyer.id}" in found
    assert "'code' is a required property" in refused


def test_unbound_customer_argument_in_a_branch_is_not_offered(shop, claude, add_tool):
    add_tool("voucher", find_voucher, UNION_SCHEMA)
    RemoteTool.objects.update(customer_argument="")

    shop.customer().writes()

    assert "customer_id" not in str(offered(claude))


def test_colliding_names_reach_their_own_tools(shop, claude, add_tool):
    add_tool("get.tier", lambda: "dotted")
    add_tool("get_tier", lambda: "underscored")
    claude.laps = [[call("crm__get_tier"), call("crm__get_tier_2")], [reply()]]

    shop.customer().writes()

    first, second = last_results(claude)
    assert ("dotted" in first, "underscored" in second) == (True, True)


def test_unusable_schema_leaves_the_lane_working(shop, claude, add_tool, lead, signed_in):
    add_tool("search", lambda: "", {"type": "object", "properties": {"filter[id]": {}}})

    ticket = shop.customer().writes()

    assert (ticket.status, offered(claude)) == ("resolved", {})
    assert "Unusable." in signed_in(lead).get("/admin/approvals/remotetool/").text


def test_embedded_resource_reaches_the_model(shop, claude, add_tool):
    resource = TextResourceContents(uri="crm://notes/1", text="Gold tier")
    image = ImageContent(type="image", data="AAAA", mime_type="image/png")
    add_tool("notes", lambda: [EmbeddedResource(type="resource", resource=resource), image])
    claude.laps = [[call("crm__notes")], [reply()]]

    shop.customer().writes()

    assert "Gold tier\\n[image omitted]" in last_results(claude)[0]
