"""Finds the files of a repository that a printed path, class or module may stand for."""

import re
from collections import defaultdict

# /srv/shop/cart.py, C:/shop/cart.py, webpack://shop/cart.js, github.com/acme/shop/cart.go
_STARTS_OUTSIDE_REPOSITORY = re.compile(r"/|[\w-]+:/|[\w-]+\.[\w.-]+/")
# The languages in which a dotted name, such as org.acme.Cart or shop.cart, follows the folders.
_DOTTED_NAME_EXTENSIONS = ("java", "kt", "scala", "groovy", "py", "cs")


class PathIndex:
    def __init__(self, paths: list[str]) -> None:
        self._paths = paths
        self._by_file_name: defaultdict[str, list[int]] = defaultdict(list)
        for index, path in enumerate(paths):
            self._by_file_name[path.rpartition("/")[2]].append(index)

    def find(self, printed: str) -> list[int]:
        """Return the positions of the paths that fit."""
        printed = printed.replace("\\", "/")
        while printed.startswith(("./", "../")):
            printed = printed.partition("/")[2]
        found = self._find_path(printed)
        if found or "/" in printed:
            return found
        return self._find_dotted_name(printed)

    def _find_path(self, printed: str) -> list[int]:
        candidates = self._by_file_name.get(printed.rpartition("/")[2], [])
        if _STARTS_OUTSIDE_REPOSITORY.match(printed):
            endings = [index for index in candidates if printed.endswith("/" + self._paths[index])]
            if endings:
                return [max(endings, key=lambda index: len(self._paths[index]))]
        # A runner prints paths from its own folder, which may be anywhere in the repository.
        return [index for index in candidates if f"/{self._paths[index]}".endswith("/" + printed)]

    def _find_dotted_name(self, name: str) -> list[int]:
        stem = name.partition("$")[0].replace(".", "/")  # a nested class is in its outer class's file
        found = self._find_path(stem.removesuffix("Kt") + ".kt") if stem.endswith("Kt") else []
        for extension in _DOTTED_NAME_EXTENSIONS:
            found += self._find_path(f"{stem}.{extension}")
        return found
