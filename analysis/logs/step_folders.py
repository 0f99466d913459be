"""Reads from a step's heading the folder in which its tests run.

GitHub doesn't print a script's `working-directory`, so we know that only where an action is given it.
"""

import posixpath
import re

from analysis.logs.commands import is_test_command
from analysis.logs.steps import Step
from analysis.roots import UNKNOWN, is_subfolder, root_of_prefix

# Not a variable, a pattern or a path from outside the checkout: services/api, "./web"
_FOLDER = r"""['"]?(?P<folder>[\w.@][\w.@/-]*+)['"]?(?!\S)"""
_WORKING_DIRECTORY = re.compile(rf"^ *+working-directory: {_FOLDER}", re.MULTILINE)
_CHANGES_FOLDER = re.compile(r"(?:(?:do|then|else) )?(?:cd|pushd|popd)\b")
_CHANGES_TO = re.compile(rf"(?:cd|pushd) {_FOLDER}")
# A tool's own way to start in a folder. The folder of Maven's -pl is that of its one module.
_FOLDER_OPTIONS = (
    ("mvn", re.compile(rf" (?:-pl|--projects)[ =]{_FOLDER}")),
    ("gradle", re.compile(rf" (?:-p|--project-dir)[ =]{_FOLDER}")),
    ("uv ", re.compile(rf" --directory[ =]{_FOLDER}")),
)
_BUILDS_OTHER_MODULES = re.compile(r" (?:-amd?|--also-make)\b")
_JVM_BUILD = re.compile(r"\b(?:mvnw?|gradlew?) ")
_SEPARATOR = re.compile(r"(&&|\|\||[\n;|()])")
_SOMEWHERE = "/"  # stands for a folder that we can't name


def root_of_step(step: Step) -> str:
    """Return the subfolder in which all the step's test commands run, or UNKNOWN."""
    given = _WORKING_DIRECTORY.search(step.heading)
    start = given["folder"] if given else ""
    folders = _folders_of_tests(step.script, start) or {start}
    if len(folders) > 1:
        return UNKNOWN
    try:
        root = root_of_prefix(posixpath.normpath(folders.pop()))
    except ValueError:
        return UNKNOWN
    return root if is_subfolder(root) else UNKNOWN


def _folders_of_tests(script: str, folder: str) -> set[str]:
    """Follow the script's changes of folder, and return the folder of each command that runs tests."""
    folders = set()
    outside_parentheses = []
    for piece in _SEPARATOR.split(script.replace("\\\n", " ")):
        command = piece.strip()
        if command == "(":
            outside_parentheses.append(folder)
        elif command == ")" and outside_parentheses:
            folder = outside_parentheses.pop()
        elif _CHANGES_FOLDER.match(command):
            target = _CHANGES_TO.match(command)
            folder = posixpath.join(folder, target["folder"]) if target else _SOMEWHERE
        elif is_test_command(command) or _JVM_BUILD.search(command):
            folders.add(posixpath.normpath(posixpath.join(folder, _folder_in_options(command))))
    return folders


def _folder_in_options(command: str) -> str:
    if _BUILDS_OTHER_MODULES.search(command):
        return _SOMEWHERE
    for tool, option in _FOLDER_OPTIONS:
        match = option.search(command)
        if match and tool in command:
            return match["folder"]
    return ""
