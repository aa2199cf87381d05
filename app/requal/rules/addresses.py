"""Addresses that the server never calls, whoever registers them."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from requal.contract.errors import refusal

# Cloud metadata services that sit outside the link-local ranges.
_METADATA = {ip_address("fd00:ec2::254"), ip_address("100.100.100.200")}
_NAT64 = ip_network("64:ff9b::/96")


def is_barred(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        address = IPv4Address(address.packed[-4:])
    return address.is_link_local or address.is_multicast or address in _METADATA


def check_url(url: str) -> None:
    """Refuse at registration what can be told from the text. Names are checked again at each call."""
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError:
        raise refusal("invalid_request", "The URL's host or port is malformed.") from None
    if not host or parts.username is not None:
        raise refusal("invalid_request", "The URL needs a host, and takes no user name or password.")
    try:
        address = ip_address(host)
    except ValueError:
        return
    if is_barred(address):
        raise refusal("invalid_request", "Requal does not call link-local, multicast or metadata addresses.")


def origin(url: str) -> str:
    """The part of a URL that holds no secret."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"
