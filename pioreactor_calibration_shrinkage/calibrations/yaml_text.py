"""YAML text to plain data and back, refusing documents that would exhaust memory or the stack."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import yaml

from ..errors import ShrinkageError
from ..words import printable, quoted
from .limits import MAX_YAML_BYTES, MAX_YAML_DEPTH, MAX_YAML_VALUES, check_limit

if TYPE_CHECKING or yaml.__with_libyaml__:
    from yaml import CSafeDumper as Dumper
    from yaml import CSafeLoader as Loader
else:
    from yaml import SafeDumper as Dumper
    from yaml import SafeLoader as Loader

_TEXT_TAG = "tag:yaml.org,2002:str"
_NULL_TAG = "tag:yaml.org,2002:null"


class _PlainDumper(Dumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def dump(document: dict[str, Any]) -> str:
    return yaml.dump(document, Dumper=_PlainDumper, sort_keys=False, allow_unicode=True)


def load(raw: bytes, text_keys: Collection[str] = ()) -> Any:
    """Top-level `text_keys` keep their spelling, so that a name such as 1.10 or 010 is not a number."""
    check_limit(len(raw), MAX_YAML_BYTES, "bytes in one YAML file")
    try:
        _check_size(raw)
        loader = Loader(raw)
        root = loader.get_single_node()
        if isinstance(root, yaml.MappingNode):
            _prepare_fields(root, text_keys)
        return None if root is None else loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ShrinkageError(
            f"it is not valid YAML{line}: {printable(str(error.problem))}. Fix it."
        ) from None
    except yaml.YAMLError:
        raise ShrinkageError("it is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, LookupError, AttributeError, OverflowError) as error:  # PyYAML's, for 2026-13-45
        raise ShrinkageError(f"it holds an impossible value ({quoted(error)}). Fix it.") from None


def _prepare_fields(root: yaml.MappingNode, text_keys: Collection[str]) -> None:
    seen = set()
    for key, value in root.value:
        if not isinstance(key, yaml.ScalarNode):
            continue
        if key.value in seen:
            line = key.start_mark.line + 1
            raise ShrinkageError(f"{quoted(key.value)} is given again at line {line}. Keep one of the two.")
        seen.add(key.value)
        if key.value in text_keys and isinstance(value, yaml.ScalarNode) and value.tag != _NULL_TAG:
            value.tag = _TEXT_TAG


def _check_size(raw: bytes) -> None:
    """Measure the document as if its aliases were written out, before anything recursive sees it."""
    count = 0
    anchored: dict[str | None, tuple[int, int]] = {}  # anchor -> its values and its height
    opened: list[tuple[str | None, int]] = []  # anchor, and the count at the start
    heights = [0]  # of the tallest child so far, for the document and each open collection
    for event in yaml.parse(raw, Loader):
        if isinstance(event, yaml.ScalarEvent):
            size = 1 + len(event.value) // 100  # or one long text could be repeated without end
            anchored[event.anchor] = (size, 0)
            count += size
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            heights.append(0)
            count += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, start), height = opened.pop(), heights.pop() + 1
            anchored[anchor] = (count - start, height)
            heights[-1] = max(heights[-1], height)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchored:
                raise ShrinkageError("an alias in it points at itself or at nothing. Write the value out.")
            size, height = anchored[event.anchor]
            count += size
            heights[-1] = max(heights[-1], height)
        if count > MAX_YAML_VALUES or len(opened) + heights[-1] > MAX_YAML_DEPTH:
            check_limit(count, MAX_YAML_VALUES, "values in one YAML file")
            raise ShrinkageError(f"it is nested more than {MAX_YAML_DEPTH} deep, so it is no calibration.")
