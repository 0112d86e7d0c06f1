"""Validation of a reply against the records, the staged actions and the cited sources."""
