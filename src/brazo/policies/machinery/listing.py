"""The list of policies, for the command and for the guide alike."""

import inspect
from typing import Any

from brazo.policies.machinery.lookup import BUILT_IN
from brazo.presentation.answer import Answer
from brazo.presentation.document import Document, Grid


class Listing(Answer):
    def to_dict(self) -> dict[str, Any]:
        return {
            "policies": [
                {
                    "name": name,
                    "use": cls.use,
                    "parameters": cls.parameters(),
                    "description": inspect.getdoc(cls),
                }
                for name, cls in sorted(BUILT_IN.items())
            ]
        }

    def describe(self) -> Document:
        rows = [
            [
                policy["name"],
                policy["use"],
                ", ".join(k if v is None else f"{k}={v}" for k, v in policy["parameters"].items()),
            ]
            for policy in self.to_dict()["policies"]
        ]
        caption = "Write one as name[:key=value,...]. --json adds each formula and paper."
        return Document([Grid(["Policy", "When to use it", "Parameters"], rows, caption, words=3)])

    def markdown(self) -> str:
        (table,) = self.describe()
        assert isinstance(table, Grid)
        rows = [table.headings, ["---"] * 3, *([f"`{row[0]}`", *row[1:]] for row in table.rows)]
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def list_policies() -> Listing:
    """List the built-in policies.

    Returns
    -------
    Listing
        It prints each policy's name, when to use it, and its parameters.

    Examples
    --------
    >>> bz.list_policies().to_dict()["policies"][0]["name"]
    'auto'
    """
    return Listing()
