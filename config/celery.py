"""The Celery app. Redis only wakes workers: what is to be done is a row in Postgres."""

import os
import warnings

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")
# The risk that Celery warns root of comes from pickled tasks. Ours are JSON, and only an id.
warnings.filterwarnings("ignore", message="You're running the worker with superuser")

app = Celery("interlock", include=["core.tasks"])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()
