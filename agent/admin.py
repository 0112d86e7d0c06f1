from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from agent.models import Guidance, Run, Topic
from core.admin_bases import AuditedAdmin, ReadOnlyAdmin, SingleVersionAdmin

admin.site.register(Guidance, SingleVersionAdmin)


@admin.register(Topic)
class TopicAdmin(AuditedAdmin):
    deletable = True
    list_display = ["name", "handling", "description"]


class CostFilter(admin.SimpleListFilter):
    title, parameter_name = "cost", "cents"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(str(cents), f"Over {cents} cents") for cents in (2, 5, 15)]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Run]) -> QuerySet[Run]:
        cents = self.value() or ""
        return (
            queryset.filter(microdollars__gt=int(cents) * 10_000) if cents.isdecimal() else queryset
        )


@admin.register(Run)
class RunAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "ticket", "model", "ending", "tools", "cost", "started_at"]
    list_select_related = ["ticket"]
    list_filter = ["ending", CostFilter]
    search_fields = ["model"]
    search_help_text = "A tool's name, or a model's id"
    exclude = ["brief"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Run]:
        return Run.objects.defer("brief").order_by("-pk")

    def get_search_results(
        self, request: HttpRequest, runs: QuerySet[Run], words: str
    ) -> tuple[QuerySet[Run], bool]:
        for word in words.split():
            runs = (
                runs.filter(model=word)
                if word.startswith("claude-")
                else runs.filter(tools__contains=[word])
            )
        return runs, False

    @admin.display(description="Cents")
    def cost(self, run: Run) -> str:
        return f"{run.cents:.2f}"

    def view_on_site(self, run: Run) -> str:
        return run.ticket.get_absolute_url()
