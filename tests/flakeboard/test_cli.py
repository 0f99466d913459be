from django.core.management import get_commands, load_command_class

from flakeboard.cli import OUR_APPS


def test_a_mistyped_command_gets_one_of_ours_as_a_suggestion(instance):
    said = instance.run("flakey", status=1).stderr
    assert said.startswith("There is no command 'flakey'. Did you mean `flakeboard flaky`?")


def test_every_argument_of_our_commands_is_explained():
    unexplained = []
    for name, app in get_commands().items():
        if app in OUR_APPS:
            parser = load_command_class(app, name).create_parser("flakeboard", name)
            unexplained += [(name, action.dest) for action in parser._actions if not action.help]
    assert unexplained == []
