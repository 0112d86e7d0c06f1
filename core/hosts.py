from ipaddress import ip_address


def needs_tls(host: str) -> bool:
    """Return False only for a loopback `host`, to which credentials may go unencrypted."""
    try:
        return host != "localhost" and not ip_address(host).is_loopback
    except ValueError:
        return True
