"""What a pickle of a result holds: versioned plain data and arrays, and never the rows.

Users keep these files, so a change to the stored keys needs a new version and a migration here.
"""

from typing import Any

VERSION = 1


def stamped(fields: dict[str, Any]) -> dict[str, Any]:
    return {"version": VERSION, **fields}


def current(state: dict[str, Any]) -> dict[str, Any]:
    """The fields of a stored state, in today's version."""
    fields = dict(state)
    if fields.pop("version") > VERSION:
        raise ValueError("This model was saved by a newer jaxlogit. Upgrade to open it.")
    return fields


class Stored:
    """For a dataclass whose fields are all plain data."""

    def __getstate__(self) -> dict[str, Any]:
        return stamped({name: getattr(self, name) for name in getattr(self, "__dataclass_fields__", ())})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(current(state))
