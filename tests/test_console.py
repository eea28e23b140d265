import click
from click.testing import CliRunner

from pioreactor_calibration_shrinkage import libraries
from pioreactor_calibration_shrinkage.cli import console


def invoke(body, answers=""):
    return CliRunner().invoke(
        click.group(cls=console.Group, invoke_without_command=True)(body), input=answers
    )


def test_prompts_stay_off_stdout_and_ask_again():
    def ask_twice():
        console.print_json([console.confirm("One?"), console.confirm("Two?", default=True)])

    result = invoke(ask_twice, "perhaps\nNO\n\n")
    assert result.stdout.split() == ["[", "false,", "true", "]"]
    assert "Answer y or n." in result.stderr


def test_the_end_of_the_answers_is_not_a_yes():
    def ask():
        console.confirm("Save?", default=True)
        console.say("saved")

    result = invoke(ask)
    assert (result.exit_code, result.stdout) == (1, "")


def test_wrapping_keeps_commands_whole():
    lines = console.wrap("word " * 14 + "`undo 270102-abcd --yes` " + "word " * 20).splitlines()
    assert max(map(len, lines)) <= 80
    assert lines[1].startswith("  `undo 270102-abcd --yes`")


def test_a_missing_library_gives_the_steps(monkeypatch):
    def fit():
        raise ModuleNotFoundError(name="numpy")

    monkeypatch.setattr(libraries, "missing_libraries", lambda: ["numpy"])
    result = invoke(fit)
    assert result.exit_code == 1
    assert "This needs numpy" in result.stderr
    assert "-m pip install --only-binary=:all: --no-index --find-links wheels 'numpy==" in result.stderr
