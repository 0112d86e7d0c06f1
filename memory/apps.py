from django.apps import AppConfig


class MemoryConfig(AppConfig):
    name = "memory"

    def ready(self) -> None:
        import memory.jobs
        import memory.receivers  # noqa: F401
