"""Shows that redaction takes linear time, on text that is built to make each rule work hardest.

python -m benchmarks.redaction
"""

import time

from analysis.redaction import redact
from analysis.redaction.rules import RULES

SMALL = 4_000
LARGE = 8 * SMALL
SHOWN = 5


def hostile_texts(size: int) -> dict[str, str]:
    """Return texts that start a rule's match over and over, or start it once and never end it."""
    starts = {"-----BEGIN PRIVATE" + " KEY-----", "\n" + "aB3" * 21}
    for rule in RULES:
        starts.update(rule.keywords)
        starts.add(rule.sample.partition("{}")[0])
    texts = {}
    for start in sorted(starts):
        for gap in ("", " ", "=", "='", ":", "aB3" * 7):
            unit = start + gap
            texts[f"{unit!r} repeated"] = unit * (size // len(unit))
        for filler in ("a", " ", "\\", "a."):
            texts[f"{start!r}, then {filler!r} repeated"] = start + filler * (size // len(filler))
    return texts


def microseconds_a_character(text: str) -> float:
    started = time.process_time()
    redact(text)
    return (time.process_time() - started) * 1e6 / len(text)


def main() -> None:
    small_texts = hostile_texts(SMALL)
    large_texts = hostile_texts(LARGE)
    costs = {name: microseconds_a_character(text) for name, text in large_texts.items()}
    print(f"The slowest of {len(costs):,} texts, in µs a character. In linear time the two are alike.")
    print(f"{SMALL:>9,}{LARGE:>9,}")
    for name in sorted(costs, key=costs.__getitem__, reverse=True)[:SHOWN]:
        # Measured again, since the slowest of so many is partly bad luck.
        small = min(microseconds_a_character(small_texts[name]) for _ in range(5))
        large = min(microseconds_a_character(large_texts[name]) for _ in range(5))
        print(f"{small:9.2f}{large:9.2f}  {name}")


if __name__ == "__main__":
    main()
