import pytest

from bee.http.addresses import may_reach

pytestmark = pytest.mark.unit

INNER_V4 = """0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.0.0.1 169.254.1.1 172.16.0.1 192.0.0.200
192.0.2.1 192.168.1.1 198.18.0.1 224.0.0.1 239.1.1.1 240.0.0.1 255.255.255.255"""
INNER_V6 = ":: ::1 ::7f00:1 fc00::1 fe80::1%lo fec0::1 ff0e::1 2001::1 2001:db8::1 64:ff9b:1::1"


def forms_of(address):
    digits = bytes(map(int, address.split("."))).hex(":", 2)
    return [address, f"::ffff:{address}", f"64:ff9b::{address}", f"2002:{digits}::1"]


@pytest.mark.parametrize("address", INNER_V4.split())
def test_an_inner_ipv4_address_is_refused_in_every_form_until_it_is_allowed(address):
    assert not any(may_reach(form, ("11.0.0.0/8",)) for form in forms_of(address))
    assert all(may_reach(form, ("::1/128", f"{address}/24")) for form in forms_of(address))


@pytest.mark.parametrize("address", INNER_V6.split())
def test_an_inner_ipv6_address_is_refused_until_it_is_allowed(address):
    assert not may_reach(address, ("0.0.0.0/0",))
    assert may_reach(address, ("::/0",))


@pytest.mark.parametrize("address", [*forms_of("93.184.216.34"), "172.32.0.1", "2606:4700::1"])
def test_a_public_address_is_reached(address):
    assert may_reach(address, ())


@pytest.mark.parametrize("text", ["", "localhost", "2130706433", "0177.0.0.1"])
def test_what_is_not_an_address_is_refused(text):
    assert not may_reach(text, ("0.0.0.0/0",))
