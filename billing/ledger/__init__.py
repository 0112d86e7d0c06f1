"""Reads ledger files as people export them."""
