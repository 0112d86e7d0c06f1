"""Tools on MCP servers, and what a lead has allowed of each."""

from django.contrib.postgres.fields import ArrayField
from django.db import models

from core.fields import SecretField


class ToolServer(models.Model):
    name = models.SlugField(max_length=20, unique=True, help_text="It starts its tools' names.")
    url = models.CharField("URL", max_length=1000, help_text="Its Streamable HTTP endpoint.")
    token = SecretField("bearer token", blank=True)
    problem = models.CharField(blank=True, editable=False)

    class Meta:
        verbose_name = "MCP server"

    def __str__(self) -> str:
        return self.name


class RemoteTool(models.Model):
    server = models.ForeignKey(ToolServer, models.CASCADE, related_name="tools")
    name = models.CharField()
    description = models.TextField()
    schema = models.TextField()
    digest = models.CharField(blank=True, help_text="Empty once the server no longer has it.")
    reviewed_digest = models.CharField(default="never")
    lanes = ArrayField(models.CharField(), default=list, blank=True)
    read_only = models.BooleanField(
        default=False,
        help_text="Tick this only if you know that it changes nothing. Otherwise each call waits "
        "for an approver.",
    )
    customer_argument = models.CharField(
        blank=True,
        max_length=100,
        help_text="The argument that code fills with the ticket's customer's id, and hides from "
        "the model. Without one, whatever the tool returns may be shown to any verified customer.",
    )

    class Meta:
        verbose_name = "MCP tool"
        constraints = [models.UniqueConstraint(fields=["server", "name"], name="remote_tool_once")]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def in_use(cls) -> models.QuerySet[RemoteTool]:
        reviewed = cls.objects.filter(digest=models.F("reviewed_digest"))
        return reviewed.exclude(lanes=[]).order_by("pk")
