import tempfile
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import FileResponse, HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import render

from billing.models import Customer
from core.admin_bases import ReadOnlyAdmin
from core.errors import Refused
from core.web import signed_in
from desk.personal_data import Person, erase, export


@admin.register(Customer)
class CustomerAdmin(ReadOnlyAdmin):
    list_display = ["external_id", "name", "email", "source"]
    search_fields = ["external_id__exact", "email__exact"]
    search_help_text = "An id, or an address"
    actions = ["personal_data"]

    def has_personal_data_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("billing.erase_customer")

    @admin.action(description="Export or erase their data", permissions=["personal_data"])
    def personal_data(self, request: HttpRequest, chosen: QuerySet[Any]) -> HttpResponseBase | None:
        try:
            if len(customers := list(chosen[:2])) != 1:
                raise Refused("Choose one customer at a time.")
            return self._take_step(request, customers[0])
        except Refused as error:
            self.message_user(request, str(error), "error")
            return None

    def _take_step(self, request: HttpRequest, customer: Customer) -> HttpResponseBase | None:
        person = Person.of(customer)
        match request.POST.get("step"):
            case "export":
                file = tempfile.TemporaryFile()  # noqa: SIM115  The response closes it.
                export(person, file, by=signed_in(request))
                file.seek(0)
                return FileResponse(file, as_attachment=True, filename="personal-data.zip")
            case "erase":
                erase(person, by=signed_in(request))
                self.message_user(request, f"Customer {customer.external_id} is erased.")
                return None
        return render(
            request,
            "desk/personal_data.html",
            {"customer": customer, "tickets": person.tickets.count()},
        )
