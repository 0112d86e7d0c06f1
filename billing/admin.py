from django.contrib import admin
from django.http import HttpRequest

from billing.models import Invoice, Order, Payment, Product, Refund, Seller, Subscription
from core.admin_bases import AuditedAdmin, ReadOnlyAdmin


class OwnedAdmin(ReadOnlyAdmin):
    list_select_related = ["customer"]
    search_fields = ["external_id__exact"]
    exclude = ["minor", "currency", "refunded_elsewhere"]
    readonly_fields = ["amount"]


@admin.register(Invoice)
class InvoiceAdmin(OwnedAdmin):
    list_display = ["external_id", "customer", "amount", "issued_at", "status", "description"]


@admin.register(Payment)
class PaymentAdmin(OwnedAdmin):
    list_display = ["external_id", "customer", "amount", "captured_at", "status", "processor"]


@admin.register(Order)
class OrderAdmin(OwnedAdmin):
    list_display = ["external_id", "customer", "amount", "placed_at", "status"]


@admin.register(Product)
class ProductAdmin(OwnedAdmin):
    list_display = ["external_id", "name", "options", "amount", "available"]
    list_select_related = []


@admin.register(Seller)
class SellerAdmin(AuditedAdmin):
    list_display = ["external_id", "name", "return_days"]
    readonly_fields = ["external_id", "source", "name"]
    search_fields = ["external_id__exact", "name"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False


@admin.register(Subscription)
class SubscriptionAdmin(OwnedAdmin):
    list_display = ["external_id", "customer", "description", "status", "period_end"]
    exclude = ["price_minor", "currency"]
    readonly_fields = ["price"]


@admin.register(Refund)
class RefundAdmin(OwnedAdmin):
    list_display = [
        "external_id",
        "payment",
        "amount",
        "reason",
        "state",
        "automatic",
        "created_at",
    ]
    list_select_related = ["payment"]
    list_filter = ["state", "automatic"]
