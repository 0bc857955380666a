"""Makes a change to data as users wrote it, given the change in the form that `suite export` writes.

The two forms differ where a file spells out a default, leaves something implied, or spells a value another way.
"""

from collections.abc import Callable, Mapping
from difflib import SequenceMatcher

from evaltrail.domain.text.jsontext import Json, canonical, same, same_in_order
from evaltrail.engine.suitefile.yaml_editing.patching import Entries, Items


def carry(written: Json, old: Json, new: Json, *, ordered: bool = False) -> Json:
    """Return `written`, which means `old`, changed to mean `new`. With `ordered`, the order of keys counts too."""
    if (same_in_order if ordered else same)(old, new):
        return written
    if all(isinstance(each, list) for each in (written, old, new)) and len(written) == len(old):
        return carry_items(written, old, new, lambda *sides: carry(*sides, ordered=ordered))
    if not all(isinstance(each, dict) for each in (written, old, new)):
        return new
    old_keys = _renamed_keys(written, old, new)
    new_keys = {old_key: key for key, old_key in old_keys.items()}
    entries = {}
    for old_key, value in written.items():
        if (key := new_keys.get(old_key, old_key)) in new:
            entries[key] = carry(value, old[old_key], new[key], ordered=ordered) if old_key in old else new[key]
        elif key not in old:
            entries[key] = value
    for key in new:
        if key not in entries and (ordered or key not in old or not same(old[key], new[key])):
            entries = with_entry(entries, key, new[key], order=new)
    return Entries({key: entries[key] for key in new} if ordered else entries, old_keys)


def _renamed_keys(written: Json, old: Json, new: Json) -> dict[str, str]:
    """Map each new key to the removed key that had its value, if there is one."""
    removed = {canonical(value): key for key, value in old.items() if key in written and key not in new}
    added = (key for key in new if key not in old and key not in written)
    return {key: removed.pop(canonical(new[key])) for key in added if canonical(new[key]) in removed}


def carry_items(
    written: list[Json], old: list[Json], new: list[Json], each: Callable[[Json, Json, Json], Json]
) -> Items:
    """Match the items of two lists by their content, and carry each changed one over with `each`."""
    matcher = SequenceMatcher(None, [*map(canonical, old)], [*map(canonical, new)], autojunk=False)
    origins: list[int | None] = []
    for _, old_start, old_end, start, end in matcher.get_opcodes():
        origins += [at if at < old_end else None for at in range(old_start, old_start + end - start)]
    pairs = zip(origins, new, strict=True)
    return Items((at, item if at is None else each(written[at], old[at], item)) for at, item in pairs)


def with_entry(entries: Mapping[str, Json], key: str, value: Json, *, order: Mapping[str, Json]) -> dict[str, Json]:
    """Set a key. If it is new, put it after the last of the keys that precede it in `order`, or else first."""
    if key in entries:
        return {**entries, key: value}
    earlier, items = set([*order][: [*order].index(key)]), list(entries.items())
    place = max((index + 1 for index, (name, _) in enumerate(items) if name in earlier), default=0)
    return dict([*items[:place], (key, value), *items[place:]])
