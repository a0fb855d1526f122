"""What a supervisor tells commands of its stack.

The file is a list of processes, the supervisor first. Every release must be able to stop any
other's stack, so that shape stays, and all else is more keys on the first entry.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from bee.version import SCHEMA_REVISION, VERSION

RELEASE = [*map(int, VERSION.split(".")[:3]), int(SCHEMA_REVISION)]
_PROCESS_KEYS = ("role", "pid", "start_time")


@dataclass(frozen=True, slots=True)
class State:
    processes: Sequence[tuple[str, int, float]] = ()
    release: list[int] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    """The last error of each part that keeps dying as it starts."""

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            entries = json.loads(path.read_bytes())
        except (FileNotFoundError, ValueError):  # Only a power cut garbles it, and that ends all.
            return cls()
        told = {key: entries[0][key] for key in cls.__slots__ if key in entries[0]}
        return cls([(one["role"], one["pid"], one["start_time"]) for one in entries], **told)

    def write(self, path: Path) -> None:
        told = asdict(self)
        entries = [dict(zip(_PROCESS_KEYS, one, strict=True)) for one in told.pop("processes")]
        entries[0] |= told
        draft = path.with_suffix(".new")
        draft.write_text(json.dumps(entries))
        draft.replace(path)
