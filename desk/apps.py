from django.apps import AppConfig
from django.db.models.signals import post_migrate


class DeskConfig(AppConfig):
    name = "desk"

    def ready(self) -> None:
        from desk.roles import create_roles

        post_migrate.connect(create_roles, sender=self)
