import hashlib
from typing import Any

from django.db import migrations
from django.db.models import Q

# Only an API caller's id can explain a customer whom the ticket's address does not lead to.
API_CUSTOMER_REFS = """
UPDATE tickets_ticket ticket SET customer_ref = customer.external_id
FROM billing_customer customer
WHERE customer.id = ticket.customer_id AND ticket.is_identified_by_id AND NOT EXISTS (
    SELECT FROM billing_customer holder
    WHERE customer.id IN (holder.id, holder.merged_into_id) AND ticket.contact <> '' AND (
        holder.email = ticket.contact
        OR holder.id = (SELECT customer_id FROM billing_contact WHERE address = ticket.contact)
    )
)
"""

# A correction is followed at once by a message, whose time is therefore `corrected_at`.
TICKETS = """
CREATE TEMP TABLE ticket_account ON COMMIT DROP AS
SELECT id, customer_id, sealed_through, medium = 'chat' AND customer_ref = '' AS is_anonymous,
    CASE WHEN sealed_through = 0 THEN '-infinity' ELSE COALESCE((
        SELECT MIN(created_at) FROM tickets_message
        WHERE ticket_id = ticket.id AND id > ticket.sealed_through
    ), 'infinity') END AS corrected_at
FROM tickets_ticket ticket;
ANALYZE ticket_account
"""

# A brief names its account. One that has expired leaves only the time of the run.
RUNS = r"""
UPDATE agent_run run SET customer_id = CASE
    WHEN run.brief <> '' THEN (
        SELECT id FROM billing_customer WHERE id = ANY(string_to_array(
            substring(run.brief FROM '"customer_pks":\[([0-9,]+)\]'), ','
        )::bigint[])
        ORDER BY id IS DISTINCT FROM ticket.customer_id, merged_into_id IS NOT NULL, id LIMIT 1
    )
    WHEN run.started_at >= ticket.corrected_at AND NOT ticket.is_anonymous THEN ticket.customer_id
END
FROM ticket_account ticket WHERE ticket.id = run.ticket_id
"""

ACTIONS = """
CREATE TEMP TABLE action_account ON COMMIT DROP AS
SELECT action.proposal_id, proposal.ticket_id, action.subject, action.refund_id,
    COALESCE(payment.customer_id, orders.customer_id, subscription.customer_id) AS customer_id
FROM approvals_action action
JOIN approvals_proposal proposal ON proposal.id = action.proposal_id
LEFT JOIN billing_refund refund ON refund.id = action.refund_id
LEFT JOIN billing_payment payment ON payment.id = refund.payment_id
LEFT JOIN billing_order orders ON orders.id = action.order_id
LEFT JOIN billing_subscription subscription ON subscription.id = action.subscription_id;
CREATE INDEX ON action_account (proposal_id);
ANALYZE action_account
"""

PROPOSALS = """
UPDATE approvals_proposal proposal SET customer_id = CASE
    WHEN EXISTS (SELECT FROM agent_run WHERE proposal_id = proposal.id AND brief <> '')
        THEN (SELECT customer_id FROM agent_run WHERE proposal_id = proposal.id)
    WHEN proposal.created_at >= ticket.corrected_at THEN ticket.customer_id
    ELSE COALESCE(
        (SELECT MIN(customer_id) FROM action_account WHERE proposal_id = proposal.id),
        (
            SELECT customer_id FROM agent_run
            WHERE ticket_id = ticket.id AND started_at <= proposal.created_at
            ORDER BY id DESC LIMIT 1
        )
    )
END
FROM ticket_account ticket WHERE ticket.id = proposal.ticket_id
"""

# Inbound messages are the sender's. A sealed message, or a receipt in an anonymous chat, is about
# the account of the latest work before it.
MESSAGES = """
UPDATE tickets_message message SET customer_id = CASE
    WHEN message.direction = 'in' THEN CASE WHEN NOT ticket.is_anonymous THEN ticket.customer_id END
    WHEN message.id > ticket.sealed_through
        AND (message.direction = 'note' OR NOT ticket.is_anonymous) THEN ticket.customer_id
    ELSE (
        SELECT customer_id FROM (
            SELECT customer_id, started_at FROM agent_run WHERE ticket_id = ticket.id
            UNION ALL
            SELECT customer_id, created_at FROM approvals_proposal WHERE ticket_id = ticket.id
        ) work WHERE started_at <= message.created_at
        ORDER BY started_at DESC, customer_id LIMIT 1
    )
END
FROM ticket_account ticket WHERE ticket.id = message.ticket_id
"""

REFUND_MEMORIES = """
UPDATE memory_memory memory SET customer_id = owner.customer_id
FROM (
    SELECT memory.id, MIN(action.customer_id) AS customer_id
    FROM memory_memory memory
    JOIN action_account action ON memory.source = 'ticket ' || action.ticket_id
    WHERE memory.kind = 'outcome' AND action.refund_id IS NOT NULL
        AND strpos(memory.text, ' for ' || action.subject || ' (') > 0
    GROUP BY memory.id HAVING COUNT(DISTINCT action.customer_id) = 1
) owner WHERE owner.id = memory.id AND owner.customer_id <> memory.customer_id
"""

CLAIMS = """
DELETE FROM memory_memory memory USING ticket_account ticket
WHERE memory.kind = 'claim' AND memory.source = 'ticket ' || ticket.id
    AND ticket.sealed_through > 0 AND ticket.customer_id IS NULL;
UPDATE memory_memory memory SET customer_id = ticket.customer_id FROM ticket_account ticket
WHERE memory.kind = 'claim' AND memory.source = 'ticket ' || ticket.id
    AND ticket.sealed_through > 0;
DELETE FROM memory_memory WHERE customer_id IN (SELECT id FROM billing_customer WHERE erased)
"""


def set_chat_customer_refs(apps: Any, schema_editor: Any) -> None:
    """`Ticket.visitor` is a digest of the id that the shop signed, which may be a merged one."""
    tickets = apps.get_model("tickets", "Ticket").objects
    customers = apps.get_model("billing", "Customer").objects
    chats = tickets.filter(medium="chat", customer__isnull=False, messages__verified=True)
    for chat in chats.select_related("customer").distinct().iterator():
        holders = customers.filter(Q(pk=chat.customer_id) | Q(merged_into=chat.customer_id))
        ids_by_digest = {
            hashlib.sha256(repr((chat.channel_id, "signed", ref)).encode()).hexdigest(): ref
            for ref in holders.values_list("external_id", flat=True)
        }
        customer_ref = ids_by_digest.get(chat.visitor, chat.customer.external_id)
        tickets.filter(pk=chat.pk).update(customer_ref=customer_ref)


class Migration(migrations.Migration):
    dependencies = [
        ("agent", "0007_account_ownership"),
        ("approvals", "0005_account_ownership"),
        ("tickets", "0008_account_ownership"),
        ("billing", "0010_account_ownership"),
        ("memory", "0002_guards"),
    ]

    operations = [
        migrations.RunPython(set_chat_customer_refs, migrations.RunPython.noop),
        migrations.RunSQL(
            [
                API_CUSTOMER_REFS,
                TICKETS,
                RUNS,
                ACTIONS,
                PROPOSALS,
                MESSAGES,
                REFUND_MEMORIES,
                CLAIMS,
            ],
            migrations.RunSQL.noop,
        ),
    ]
