"""Writes plain data as YAML that `yaml_tree.parse_yaml` reads back unchanged."""

import io
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

from evaltrail.domain.text.jsontext import Json

_PLAIN = re.compile(r"[^\W\d_]([\w .,'?!()/\[\]-]*[\w.?!)\]])?")


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> Any:
        lines = text.split("\n")
        block = len(lines) > 1 and lines[0][:1].strip() and all(line.isprintable() for line in lines)
        style = "|" if block and not text.endswith("\n\n") else None if _PLAIN.fullmatch(text) else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Representer.add_representer(str, _Representer.represent_text)


def as_yaml(data: Json) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer = _Representer
    yaml.default_flow_style, yaml.width = False, 10**9
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(data, text)
    return text.getvalue()
