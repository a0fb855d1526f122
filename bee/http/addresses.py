"""Which addresses a job from an untrusted submitter may connect to."""

from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address, ip_network

_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Special-purpose ranges that some versions of `ipaddress` call global.
_SPECIAL = tuple(map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "2001::/23", "3fff::/20")))


def may_reach(address: str, allowed: tuple[str, ...]) -> bool:
    """True for a public IP address, and for one in the `allowed` CIDRs."""
    try:
        written = ip_address(address)
    except ValueError:
        return False
    reached = _destination(written)
    networks = (ip_network(network, strict=False) for network in allowed)
    return _is_public(reached) or any(reached in net or written in net for net in networks)


def _destination(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """Some IPv6 addresses are only another way to an IPv4 one."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    return (
        address.is_global
        and not address.is_multicast
        and (address.version == 4 or address in _GLOBAL_UNICAST)
        and not any(address in network for network in _SPECIAL)
    )
