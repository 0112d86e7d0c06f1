"""Our copy of the shop's records. Invoices, orders and subscriptions are referred to by their
source's ids, because records arrive in any order and resolve only within one account."""

from billing.models.money import (
    Invoice,
    Payment,
    Reason,
    Refund,
    RefundAllocation,
    StripeState,
    Subscription,
)
from billing.models.orders import Fee, Item, Order, Parcel, Product, Return, Seller
from billing.models.records import Contact, Customer, ErasedAddress, Record, Source

__all__ = [
    "Contact",
    "Customer",
    "ErasedAddress",
    "Fee",
    "Invoice",
    "Item",
    "Order",
    "Parcel",
    "Payment",
    "Product",
    "Reason",
    "Record",
    "Refund",
    "RefundAllocation",
    "Return",
    "Seller",
    "Source",
    "StripeState",
    "Subscription",
]
