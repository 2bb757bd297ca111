"""forlac's own description, in a file of its own or in a model folder's manifest."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from forlac_core.files import user_path
from forlac_core.model import POLICY
from forlac_lab.importing.draft import Draft, Source

NAME = "forlac's description"


def recognises(content: Mapping[str, Any]) -> bool:
    return "action" in _description(content) and "joints" not in content  # a profile has those


def weights(source: Source) -> list[Path]:
    return [source.path.parent / user_path(str(source.content.get("weights", POLICY)))]


def read(source: Source) -> Draft:
    content = _description(source.content)
    return Draft({key: value for key, value in content.items() if key != "weights"})


def _description(content: Mapping[str, Any]) -> Mapping[str, Any]:
    is_manifest = "format" in content and isinstance(content.get("policy"), dict)
    return content["policy"] if is_manifest else content
