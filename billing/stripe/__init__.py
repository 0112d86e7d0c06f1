"""Stripe, through its SDK. Only `webhooks` is imported at start-up; the SDK loads on first use."""
