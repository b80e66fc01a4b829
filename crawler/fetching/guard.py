"""Which addresses a crawl may connect to."""

import socket
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Address = IPv4Address | IPv6Address

# Spelled out, because what `is_global` answers differs between patch releases of Python.
_SPECIAL = (
    "0.0.0.0/8",
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.0.2.0/24",
    "192.88.99.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "198.51.100.0/24",
    "203.0.113.0/24",
    "224.0.0.0/3",
    # These three are all of IPv6 but its global unicast range, 2000::/3.
    "::/3",
    "4000::/2",
    "8000::/1",
    # Teredo and 6to4 are tunnels to an IPv4 address, and no web site lives on them.
    "2001::/23",
    "2002::/16",
    "2001:db8::/32",
    "3fff::/20",
)
_MAPPED = 0xFFFF
_NAT64 = 0x64FF9B << 64
_LOCAL_NAMES = ("localhost", "localhost.localdomain", "ip6-localhost", "ip6-loopback")


class Guard:
    """Allows public addresses, those in `networks`, and any address of a host and port that is `trusted`."""

    def __init__(self, networks: Iterable[str] = (), trusted: Callable[[str, int], bool] | None = None) -> None:
        self._networks = [ip_network(network, strict=False) for network in networks]
        self._trusted = trusted

    def allows(self, address: str, host: str, port: int) -> bool:
        """Whether `address`, which `host` resolved to, may be connected to."""
        parsed = parse_address(address)
        if parsed is None:
            return False
        if _is_public(parsed) or any(parsed in network for network in self._networks):
            return True
        return self._trusted is not None and self._trusted(host, port)

    def allows_written(self, host: str, port: int) -> bool:
        """Whether `host` may be connected to, as far as can be told without looking it up."""
        name = host.lower().rstrip(".")
        if name in _LOCAL_NAMES or name.endswith(".localhost"):
            return self.allows("127.0.0.1", host, port) or self.allows("::1", host, port)
        return parse_address(name) is None or self.allows(name, host, port)


@lru_cache(maxsize=4096)
def parse_address(text: str) -> Address | None:
    """The address that a connection to `text` reaches, in any spelling, or None if `text` is a name."""
    bare = text.strip("[]").partition("%")[0].rstrip(".")
    try:
        # Unlike ipaddress, inet_aton reads 127.1, 0x7f.0.0.1 and 2130706433, as resolvers do.
        address = ip_address(bare if ":" in bare else socket.inet_aton(bare))
    except (OSError, ValueError):
        return None
    if address.version == 6 and int(address) >> 32 == _MAPPED:
        return IPv4Address(address.packed[-4:])
    return address


@lru_cache(maxsize=4096)
def _is_public(address: Address) -> bool:
    # On an IPv6-only network, every IPv4 site has a NAT64 address.
    if int(address) >> 32 == _NAT64:
        address = IPv4Address(address.packed[-4:])
    return not any(address in network for network in _special_networks())


@cache
def _special_networks() -> list[IPv4Network | IPv6Network]:
    return [ip_network(network) for network in _SPECIAL]
