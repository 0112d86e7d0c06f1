class Refused(Exception):
    """Something cannot be done. The message says why, in words for whoever asked."""
