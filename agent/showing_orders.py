"""Orders as the model reads them, with what code has worked out for each item."""

from agent.compact import Shown, iso_day, kept, price
from approvals.facts import Facts
from approvals.windows import get_return_error, return_deadline
from billing.entries import ItemEntry, OrderEntry, ParcelEntry, ProductEntry, ReturnEntry, find
from billing.prices import Prices, prices_of
from billing.units import get_resolved_units

LONGEST_NOTE = 300


def show_order(facts: Facts, order: OrderEntry, *, most_lines: int | None = None) -> Shown:
    account, prices = facts.require_account(), prices_of(order)
    settled = get_resolved_units(account, order)
    return kept(
        id=order.external_id,
        **price(order.amount),
        placed=iso_day(order.placed_at),
        status=order.status,
        delivered=iso_day(order.delivered_at, weekday=True),
        address=order.address,
        payments=[payment.external_id for payment in account.payments_for(order)],
        items=[
            _show_item(facts, order, item, prices, settled) for item in order.items[:most_lines]
        ],
        has_more_items=len(order.items[:most_lines]) < len(order.items),
        fees=[
            {"id": fee.external_id, "name": fee.name, "amount": prices.of_fee(fee).plain}
            for fee in order.fee_entries[:most_lines]
        ],
        parcels=[show_parcel(parcel) for parcel in order.parcel_entries[:most_lines]],
        returns=[_show_return(order, one) for one in order.return_entries[:most_lines]],
        customers_note=order.note[:LONGEST_NOTE],
    )


def show_parcel(parcel: ParcelEntry) -> Shown:
    return kept(
        id=parcel.external_id,
        status=parcel.status,
        since=iso_day(parcel.updated_at, weekday=True),
        carrier=parcel.carrier,
        expected=iso_day(parcel.expected_at),
        link=parcel.url,
    )


def show_product(product: ProductEntry) -> Shown:
    stock = "available" if product.available else "not available"
    return kept(
        id=product.external_id,
        name=product.name,
        options=product.options,
        **price(product.amount),
        stock=stock,
    )


def _show_item(
    facts: Facts, order: OrderEntry, item: ItemEntry, prices: Prices, settled: set[str]
) -> Shown:
    free = [unit for unit in item.units if unit not in settled]
    seller = find(facts.require_account().sellers, order.seller_of(item))
    missed = get_return_error(facts, order, item) if order.arrival(item) else None
    return kept(
        id=item.external_id,
        name=item.name[:100],
        options=item.options[:200],
        product=item.product_ref,
        quantity=item.quantity if item.quantity > 1 else None,
        # Units of one line may differ by a cent, and the last is never the dearer.
        paid_for_one=prices.of(item.units[-1:]).plain,
        already_refunded_or_returned=item.quantity - len(free) or None,
        seller=order.seller_of(item),
        seller_name=seller and seller.name,
        returnable_until=free and not missed and iso_day(return_deadline(facts, order, item)),
        not_returnable=missed,
    )


def _show_return(order: OrderEntry, one: ReturnEntry) -> Shown:
    return kept(
        id=one.external_id,
        kind=one.kind.label,
        status=one.status,
        items=[order.item_of(unit).external_id for unit in one.units],
        new_products=list(one.new_products),
        due=not one.received_at and iso_day(one.due_at),
    )
