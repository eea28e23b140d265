"""Name the new calibrations and fix their text, so that what is previewed is what is sent."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from .. import __version__
from ..calibrations import yaml_format
from ..calibrations.likeness import setting_text
from ..calibrations.names import MAX_NAME_LENGTH, NAME_RULE, is_valid_name, nearest_name
from ..calibrations.record import SHRUNK_PREFIX, Calibration, Inventory, Snapshot, UnitSetup
from ..calibrations.settings import SETTING_KEYS
from ..errors import ShrinkageError
from ..words import quoted
from .output import taken_in, write_texts

if TYPE_CHECKING:
    from .outcomes import Outcome

MAX_LABEL_LENGTH = 60  # leaves most of a name to its source


class NewFile(Struct, frozen=True, kw_only=True):
    """One new file on one unit."""

    unit: str
    device: str
    name: str
    source: str | None  # the calibration that it was made from; None for an uncalibrated unit
    was_active: str | None  # when the plan was made
    text: str  # not a Calibration, whose unknown keys may hold dates and other things that JSON would alter
    y_label: str  # as in `text`, like the next
    settings: dict[str, str | None]  # those that the host knows
    setup: UnitSetup | None  # the unit's when the plan was made. Files hold none


class Plan(Struct, frozen=True, kw_only=True):
    run: str
    label: str
    created_at: datetime
    changes: tuple[NewFile, ...]
    tables: dict[str, str] = {}  # name -> CSV text. A change of that name is written there, and not as YAML

    def write(self, folder: Path | str) -> list[Path]:
        """Write `folder/<unit>/<device>/<name>.yaml` for all of them, or for none. Nothing is replaced."""
        files = {(c.unit, c.device, c.name): c.text for c in self.changes if c.name not in self.tables}
        return write_texts(files, folder, self.tables)

    def save(
        self,
        *,
        activate: bool = False,
        should_stop: Callable[[], bool] = lambda: False,
        just_seen: Mapping[str, Snapshot] | None = None,
    ) -> tuple["Outcome", ...]:
        """Send them to the workers, from the leader. The command `undo` reverses it."""
        from ..sources.cluster import ClusterStore
        from .apply import apply
        from .journal import Journal

        if any(each.setup is None for each in self.changes):
            raise ShrinkageError("What is read from files is never sent to a cluster. Write it to a folder.")
        return apply(
            self,
            ClusterStore(),
            Journal.on_leader(),
            activate=activate,
            should_stop=should_stop,
            just_seen=just_seen,
        )

    def __repr__(self) -> str:
        return "\n".join(
            [f"Run {self.run}:", *(f"  {each.unit}/{each.device}/{each.name}" for each in self.changes)]
        )


def make_plan(
    drafts: Sequence[Calibration],
    inventory: Inventory,
    *,
    label: str | None = None,
    folder: Path | None = None,
    tables: Mapping[str, str] = {},
) -> Plan:
    """`drafts` are complete but for their names. If one name is taken, the label of all gets a number.

    `tables` has the CSV text for each device that the host does not know.
    """
    drafts = [replace(each, name=each.device) if each.device in tables else each for each in drafts]
    now = datetime.now(UTC).replace(microsecond=0)
    run = f"{now:%y%m%d}-{secrets.token_hex(2)}"
    label = _free_label(run if label is None else check_label(label), drafts, inventory, folder)
    active = {(each.unit, each.device): each.name for each in inventory.calibrations if each.active}
    changes = []
    for draft in drafts:
        provenance = {**(draft.provenance or {}), "run": run, "version": __version__}
        final = replace(draft, name=_new_name(label, draft), created_at=now, provenance=provenance)
        changes.append(
            NewFile(
                unit=draft.unit,
                device=draft.device,
                name=final.name,
                source=provenance.get("source"),
                was_active=active.get((draft.unit, draft.device)),
                text=yaml_format.encode(final),
                y_label=final.y_label,
                settings={key: setting_text(final.settings, key) for key in SETTING_KEYS},
                setup=inventory.setups.get(draft.unit),
            )
        )
    named = {each.name: tables[each.device] for each in changes if each.device in tables}
    return Plan(run=run, label=label, created_at=now, changes=tuple(changes), tables=named)


def check_label(label: str) -> str:
    if len(label) > MAX_LABEL_LENGTH:
        raise ShrinkageError(f"The label has {len(label)} characters. Use at most {MAX_LABEL_LENGTH}.")
    if not is_valid_name(label):
        raise ShrinkageError(f"The label {quoted(label)} cannot be part of a name. {NAME_RULE}.")
    return label


def _new_name(label: str, draft: Calibration) -> str:
    return f"{SHRUNK_PREFIX}{label}-{nearest_name(draft.name) or draft.device}"[:MAX_NAME_LENGTH].rstrip()


def _free_label(wanted: str, drafts: Sequence[Calibration], inventory: Inventory, folder: Path | None) -> str:
    taken = inventory.taken | {(each.unit, each.device, each.name) for each in inventory.calibrations}
    taken |= taken_in(folder) if folder else frozenset()
    tables = [path.stem for path in folder.glob(f"{SHRUNK_PREFIX}*.csv")] if folder else []
    taken |= {(draft.unit, draft.device, name) for draft in drafts for name in tables}
    labels = (wanted if number == 1 else f"{wanted}-{number}" for number in count(1))
    return next(
        label
        for label in labels
        if not any((draft.unit, draft.device, _new_name(label, draft)) in taken for draft in drafts)
    )
