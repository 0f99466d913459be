"""Input made to exhaust us, at its real size, in a process with a cap on memory and on CPU time."""

import gzip
import json
import resource
import subprocess
import sys
import zipfile

from analysis import limits

MEMORY_BYTES, CPU_SECONDS = 600 * limits.MB, 40
CASE = b'<testcase name="test_pay"/>'


def nested(depth):
    return b"<testsuite>" * depth + CASE + b"</testsuite>" * depth


def entities(_):
    steps = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 10))
    return f'<!DOCTYPE t [<!ENTITY e0 "ha">{steps}]><testsuite><testcase name="&e9;"/></testsuite>'.encode()


def members(count):
    def write(file):
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("junit.xml", nested(2))
            for number in range(count - 1):
                archive.writestr(f"{number}.png", b"")

    return write


def gzipped(head, filler, megabytes, tail=b""):
    """Concatenated gzip members, so that a huge file costs nothing to make."""
    return lambda _: gzip.compress(head) + gzip.compress(filler * limits.MB) * megabytes + gzip.compress(tail)


def zip_bomb(file):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number in range(5):
            with archive.open(f"{number}.xml", "w") as member:
                member.write(b"<testsuite>" + CASE)
                for _ in range(220):
                    member.write(b" " * limits.MB)
                member.write(b"</testsuite>")


TRACE = b'\nTraceback (most recent call last):\n  File "a.py", line 1, in f\nKeyError: 1\n'
INPUTS = {
    "entities": (entities, "Entities"),
    "200 levels": (lambda _: nested(200), None),
    "201 levels": (lambda _: nested(201), "200"),
    "a million levels": (lambda _: nested(1_000_000), "200"),
    "20,000 members": (members(20_000), None),
    "20,001 members": (members(20_001), "20,000"),
    "a report of 255 MB": (gzipped(b"<testsuite>" + CASE, b" ", 255, b"</testsuite>"), None),
    "a report of 256 MB and more": (gzipped(b"<testsuite>" + CASE, b" ", 256, b"</testsuite>"), "256 MB"),
    "a line of 511 MB": (gzipped(b"", b"x", 511, TRACE), None),
    "an endless line": (gzipped(b"", b"x", 4000), "512 MB"),
    "a zip of over 1 GB": (zip_bomb, "1 GB"),
}


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def test_each_limit_holds_from_both_sides(instance, tmp_path):
    files = []
    for number, (make, _) in enumerate(INPUTS.values()):
        files.append(tmp_path / str(number))
        if content := make(files[-1]):
            files[-1].write_bytes(content)
    done = subprocess.run(
        [sys.executable, "-c", "from flakeboard.cli import main; main()", "parse", "--json", *files],
        env=instance.environment | {"OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=cap,
        capture_output=True,
        text=True,
    )
    errors = [json.loads(line)["error"] for line in done.stdout.splitlines()]
    assert len(errors) == len(INPUTS), done.stderr
    for (name, (_, named)), error in zip(INPUTS.items(), errors, strict=True):
        assert named in (error or "") if named else error is None, f"{name}: {error}"
