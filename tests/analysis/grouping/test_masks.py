import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.grouping import mask


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        (
            "GET https://example.com/cart?token=abc&page=2 failed",
            "GET https://example.com/cart?<query> failed",
        ),
        ("no /home/runner/work/shop/shop/prices.json", "no <path>/prices.json"),
        ("no 'D:\\\\a\\\\shop\\\\shop\\\\prices.json'", "no '<path>/prices.json'"),
        ("no data\\prices.json", "no data/prices.json"),
        ("/tmp/pytest-of-runner/pytest-3/test_a0/out.zip", "<tmp>/out.zip"),
        ("C:\\Temp\\tmpabcdefgh\\out.zip", "<tmp>/out.zip"),
        ("/var/folders/zz/qwerty/T/abcdef.txt", "<tmp>"),
        ("table tmpab_defgh exists", "table <tmp> exists"),
        ("order 123e4567-e89b-12d3-a456-426614174000", "order <uuid>"),
        ("<Cart object at 0x7f3a2c1b9d60>", "<Cart object at <address>>"),
        ("shop.Cart@4e25154f", "shop.Cart@<address>"),
        ("at 2024-05-01T10:15:00.123+02:00", "at <time>"),
        ("on Wed May 01 10:15:00 UTC 2024", "on <date> <time> UTC <n>"),
        ("due 2024-05-01", "due <date>"),
        ("on fv-az123-456", "on <host>"),
        ("dial 10.1.0.4:5432", "dial <ip>:<n>"),
        ("needs 4.7.0rc1", "needs <version>"),
        ("after 950ms, then 1m2.5s", "after <duration>, then <duration>"),
        ("off by -0.25, 1e-05 and 3", "off by <n>, <n> and <n>"),
        ("got [1, 2, 3, 4]", "got [<n>, …]"),
        ("worker7 built 9fceb02 as x7k2p9", "worker<n> built <id> as <id>"),
        ("expected +0 to be 9", "expected <n> to be <n>"),
        ("error: ORD-4711 and INV4711 are unpaid", "error: ORD-<n> and INV<n> are unpaid"),
        ("pod ledger-6c9d7f8b54-wqzvn of job backup-x7k2p", "pod ledger-<id>-<id> of job backup-<id>"),
        ("no /tmp/TestIndex72511459/001/.cache", "no <tmp>"),
        (
            "TempDir RemoveAll cleanup: unlinkat /mnt/t/TestIndex725/001/a.db: directory not empty",
            "TempDir RemoveAll cleanup: <tmp>: directory not empty",
        ),
        ('there were no matches. Also found "adder", which matched', "there were no matches"),
    ],
)
def test_what_varies_becomes_a_placeholder(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "HTTP 404",
        "status code: 503",
        "502 Bad Gateway",
        "[Errno 98] Address already in use",
        "[WinError 32]",
        "exit code 137",
        "ORA-00060",
        "error PAY-1001",
        "proxy-https is read-write",
        "F401 and TS2345",
        "int64 is not float32",
        "POST /api/orders",
        "KeyError: 'tea'",
        "got 'one\\ntwo'",
    ],
)
def test_codes_and_names_stay(text):
    assert mask(text) == text


@given(st.integers(1, 65535), st.uuids(), st.datetimes(), st.floats(0, 1e6), st.integers(2**20, 2**64))
def test_a_message_is_masked_alike_whatever_its_values(port, uuid, time, seconds, address):
    text = f"job {uuid} on port {port} at {time.isoformat()} took {seconds:.2f}s in {address:#x}"
    assert mask(text) == "job <uuid> on port <n> at <time> took <duration> in <address>"


POD_CHARACTERS = "bcdfghjklmnpqrstvwxz2456789"


@given(st.text(POD_CHARACTERS, min_size=6, max_size=10), st.text(POD_CHARACTERS, min_size=5, max_size=5))
def test_any_pod_of_a_deployment_is_masked_alike(replica_set, suffix):
    assert mask(f"pod ledger-{replica_set}-{suffix} is Pending") == "pod ledger-<id>-<id> is Pending"
