from django.urls import path

from billing.stripe import webhooks

urlpatterns = [path("webhooks/stripe/", webhooks.receive, name="stripe_webhook")]
