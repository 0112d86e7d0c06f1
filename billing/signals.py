from django.dispatch import Signal

# A processor reported a new state for one of our refunds. Arguments: refund.
refund_changed = Signal()
