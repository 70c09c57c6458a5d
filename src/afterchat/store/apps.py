from django.apps import AppConfig
from django.db.backends.signals import connection_created

from afterchat.store import engine


class StoreConfig(AppConfig):
    name = "afterchat.store"

    def ready(self) -> None:
        connection_created.connect(engine.prepare_connection)
