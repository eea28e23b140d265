"""The options that say whether and where new calibrations are saved."""

from pathlib import Path

import click
from msgspec import Struct

from ..errors import ShrinkageError
from .values import as_type


class Saving(Struct, frozen=True, kw_only=True):
    yes: bool = False
    dry_run: bool = False
    activate: bool = False
    label: str | None = None
    out: Path | None = None

    @property
    def asks(self) -> bool:
        return not self.yes and not self.dry_run


def _label(text: str) -> str:
    from ..saving.plan import check_label

    return check_label(text)


def _folder(text: str) -> Path:
    """An empty one is likelier an unset variable in a script than a wish for the current folder."""
    if not text or Path(text).is_file():
        raise ShrinkageError("It must name a folder, which is made if it is not there.")
    return Path(text)


yes_option = click.option("--yes", "-y", is_flag=True, help="Ask nothing, and take the defaults.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Show the preview, and change nothing.")
activate_option = click.option("--activate", is_flag=True, help="Make the new calibrations the active ones.")
label_option = click.option("--label", metavar="TEXT", type=as_type(_label), help="Part of the new names.")
out_option = click.option(
    "--out", metavar="DIR", type=as_type(_folder), help="Write files to this folder, and not to the workers."
)
