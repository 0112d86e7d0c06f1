"""Looking things up in the product catalogue, and keeping open orders fresh."""

from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.contrib.postgres.search import SearchQuery
from django.db.models import Q
from django.utils import timezone

from billing.entries import ProductEntry
from billing.models import Order, Product
from billing.models.orders import PRODUCT_WORDS
from billing.shops import shop_named
from core.jobs import TryLater
from core.text import one_line

MOST_FOUND = 40
FRESH_FOR = timedelta(minutes=5)


def products_named(ids: Collection[str]) -> tuple[ProductEntry, ...]:
    found = Product.objects.filter(external_id__in=ids).order_by("pk") if ids else ()
    return tuple(ProductEntry.model_validate(product) for product in found)


def search_products(query: str) -> list[ProductEntry]:
    """An id gives the product's whole family."""
    query = one_line(query)
    families = Product.objects.filter(external_id=query).exclude(family="").values("family")
    related = Q(external_id=query) | Q(
        family__in=[query or "-", *(one["family"] for one in families)]
    )
    words = SearchQuery(query, config="english", search_type="websearch")
    found = (
        Product.objects.filter(related).order_by("-available", "pk")[:MOST_FOUND]
        or (
            Product.objects.alias(words=PRODUCT_WORDS)
            .filter(words=words)
            .order_by("-available", "pk")[:MOST_FOUND]
        )
    )
    return [ProductEntry.model_validate(product) for product in found]


def refresh_open_orders(customer_id: int) -> None:
    """Before a run. If the shop is away our copy serves, and the executor asks again anyway."""
    if not settings.SHOP_URL:
        return
    under_way = Order.objects.filter(
        customer=customer_id,
        status__in=[Order.Status.PENDING, Order.Status.DISPATCHED],
        seen_at__lt=timezone.now() - FRESH_FOR,
    )
    with suppress(TryLater):
        for order in under_way.order_by("-placed_at")[:3]:
            shop_named(order.shop).refetch(order)
