"""One customer's records, as immutable values."""
