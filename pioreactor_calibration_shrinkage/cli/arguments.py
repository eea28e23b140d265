"""Tidy the command line before click reads it, so that no option is silently ignored."""

from collections.abc import Collection

import click

from . import console
from .values import refuse_if

FROM = "--from"


class Group(console.Group):
    """Hands the options before a subcommand's name to that subcommand, which takes or refuses them."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        args = _one_from_per_path(args, self.commands)
        if not ctx.resilient_parsing:
            self._refuse_repeats(args)
        _, rest, _ = self.make_parser(ctx).parse_args(list(args))
        return super().parse_args(ctx, [*rest[:1], *args[: len(args) - len(rest)], *rest[1:]])

    def _refuse_repeats(self, args: list[str]) -> None:
        """Click would take the last one."""
        given = [argument.partition("=")[0] for argument in args]
        for option in (each for each in self.params if isinstance(each, click.Option)):
            names = [*option.opts, *option.secondary_opts]
            may_repeat = option.multiple or (option.is_flag and not option.secondary_opts)
            refuse_if(not may_repeat and sum(map(given.count, names)) > 1, f"Give {'/'.join(names)} once.")


def _one_from_per_path(arguments: list[str], commands: Collection[str]) -> list[str]:
    """A shell turns `--from *.zip` into several paths after one --from."""
    spread: list[str] = []
    for argument in arguments:
        if spread[-2:-1] == [FROM] and not argument.startswith("-") and argument not in commands:
            spread.append(FROM)
        spread.append(argument)
    return spread
