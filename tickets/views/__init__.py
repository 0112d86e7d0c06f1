"""The pages and webhooks that are open to people outside the shop."""
