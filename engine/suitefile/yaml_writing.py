"""Writes plain data as YAML that `yaml_tree.parse_yaml` reads back unchanged."""

import io
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

from evaltrail.domain.text.jsontext import Json, dumps

_ONE_LINE = 100
_PLAIN = re.compile(r"\$file|[^\W\d_]([\w .,'?!()/\[\]-]*[\w.?!)\]])?")


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> Any:
        lines = text.split("\n")
        block = len(lines) > 1 and lines[0][:1].strip() and all(line.isprintable() for line in lines)
        style = "|" if block and not text.endswith("\n\n") else None if _PLAIN.fullmatch(text) else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Representer.add_representer(str, _Representer.represent_text)


class _CompactRepresenter(_Representer):
    _depth = 0

    def represent_data(self, data: Any) -> Any:
        self._depth += 1
        node = super().represent_data(data)
        self._depth -= 1
        is_short_check = self._depth == 4 and isinstance(data, dict) and len(data) == 1 and "$file" not in data
        if self._depth > 1 and not is_short_check and isinstance(data, list | dict) and _fits_a_line(data):
            node.flow_style = True
        return node


# The parsed maps and lists of another file are subclasses.
_CompactRepresenter.add_multi_representer(dict, SafeRepresenter.represent_dict)
_CompactRepresenter.add_multi_representer(list, SafeRepresenter.represent_list)


def _fits_a_line(data: Json) -> bool:
    # A case's checks are easier to read and to add to with a line each.
    has_checks = isinstance(data, dict) and "checks" in data
    is_list_of_maps = isinstance(data, list) and any(isinstance(item, dict) for item in data)
    return not (has_checks or is_list_of_maps) and len(text := dumps(data)) <= _ONE_LINE and "\\n" not in text


def as_yaml(data: Json, *, compact: bool = False) -> str:
    """Return data as YAML. With `compact`, each short list or map below the top two levels is on one line."""
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer = _CompactRepresenter if compact else _Representer
    yaml.default_flow_style, yaml.width = False, 10**9
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(data, text)
    return text.getvalue()
