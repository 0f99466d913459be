"""The one place where a user's bytes become text: reports, logs, look-ups and CODEOWNERS files."""

from collections.abc import Iterable, Iterator

import webencodings


def decode_chunks(chunks: Iterable[bytes], encoding: str = "utf-8") -> Iterator[str]:
    """Decodes a stream piece by piece. A byte-order mark overrules `encoding`, and nothing is guessed.

    A byte that isn't valid in the encoding becomes U+FFFD, so it spoils only itself.
    """
    texts: Iterator[str]
    texts, _ = webencodings.iter_decode(chunks, encoding, errors="replace")
    return texts


def decode(content: bytes) -> str:
    """Decodes a small file in one piece, and drops its NULs, which PostgreSQL can't store."""
    return "".join(decode_chunks([content])).replace("\0", "")
