"""The files of a commit, a comparison or a pull request, as GitHub lists them.

A file is given as its text before and after, where None means that there is no such file. A third value
is its old path. Text with a NUL in it is binary.
"""

import difflib

MOST_PATCH_LINES = 20_000  # in one reply; later files come with no patch and no counts, and no warning


def entries(files):
    listed = []
    lines_sent = 0
    for path, (before, after, *old_path) in files:
        status = "added" if before is None else "removed" if after is None else "modified"
        entry = {"filename": path, "status": status, "changes": 0}
        if old_path:
            entry |= {"status": "renamed", "previous_filename": old_path[0]}
        sides = [(text or "").splitlines() for text in (before, after)]
        patch = list(difflib.unified_diff(*sides, lineterm=""))[2:]
        if patch and "\0" not in f"{before}{after}" and lines_sent < MOST_PATCH_LINES:
            entry |= {"patch": "\n".join(patch), "changes": sum(line[0] in "+-" for line in patch)}
            lines_sent += len(patch)
        listed.append(entry)
    return listed
