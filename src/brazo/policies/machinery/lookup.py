"""From `name[:key=value,...]` or `file.py:Name[:key=value,...]` to a policy."""

import inspect
import re
import sys
from collections.abc import Iterable, Mapping
from importlib import util
from pathlib import Path
from typing import Any

from brazo import policies
from brazo._base.errors import InputError, PolicyError, choices
from brazo.policies.machinery.base import Policy
from brazo.policies.machinery.plain import PlainAdapter, PlainPolicy, made

PolicyLike = str | Policy | type[Policy] | PlainPolicy | type[PlainPolicy]
Policies = PolicyLike | Iterable[PolicyLike] | Mapping[str, PolicyLike]

BUILT_IN: dict[str, type[Policy]] = {
    cls.name: cls for cls in (getattr(policies, export) for export in policies.__all__)
}


def labelled(wanted: Policies) -> dict[str, Policy]:
    """Policies by the label that results will carry: the text given, or the mapping's key."""
    if isinstance(wanted, Mapping):
        found = {str(label): resolve(policy) for label, policy in wanted.items()}
    else:
        found = {}
        several = isinstance(wanted, Iterable) and not isinstance(wanted, str)
        for item in wanted if several else [wanted]:  # type: ignore[union-attr]
            policy = resolve(item)
            label = item if isinstance(item, str) else str(policy)
            if label in found:
                raise InputError(
                    f"Two policies are called {label!r}. List it once, or label each in a dict."
                )
            found[label] = policy
    if not found:
        raise InputError("Give at least one policy, such as 'thompson'.")
    return found


def resolve(policy: object) -> Policy:
    if isinstance(policy, Policy):
        return policy
    if isinstance(policy, PlainPolicy):
        return PlainAdapter(policy)
    if isinstance(policy, type) and issubclass(policy, Policy | PlainPolicy):
        return made(policy, {})
    if not isinstance(policy, str):
        raise PolicyError(
            f"{policy!r} is not a policy. Give a name, or subclass brazo.Policy or "
            "brazo.PlainPolicy."
        )
    if in_file := re.fullmatch(r"(.+\.py)(?::(\w+))?(?::(.*))?", policy):
        cls = _from_file(Path(in_file[1]), in_file[2] or "")
        return made(cls, _parameters(cls, in_file[3] or ""))
    return built_in(policy)


def built_in(text: str) -> Policy:
    """A built-in policy from its text. This never loads code."""
    name, _, parameters = text.partition(":")
    name = name.strip().lower().replace("_", "-")
    if name not in BUILT_IN:
        raise InputError(f"There is no policy {name!r}. The policies: {choices(name, BUILT_IN)}")
    return BUILT_IN[name](**_parameters(BUILT_IN[name], parameters))


def _parameters(cls: Any, text: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for item in re.split(r",(?=\s*\w+\s*=)", text) if text.strip() else ():
        key, equals, value = (part.strip() for part in item.partition("="))
        if not equals or key in found:
            raise InputError(
                f"{getattr(cls, 'name', cls.__name__)}: write each parameter once, as key=value, "
                f"not {item!r}."
            )
        takes_text = any("str" in str(inspect.get_annotations(c).get(key)) for c in cls.__mro__)
        found[key] = value if takes_text else _literal(value)
    return found


def _literal(text: str) -> Any:
    if len(items := text.strip("[]()").split(",")) > 1:
        return [_literal(item.strip()) for item in items]
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.lower(), text)


def _from_file(path: Path, name: str) -> type:
    if not path.is_file():
        raise InputError(f"There is no policy file {str(path)!r}.")
    spec = util.spec_from_file_location(f"policy_file_{path.stem}", path)
    assert spec is not None
    module = sys.modules[spec.name] = util.module_from_spec(spec)
    sys.path.insert(0, str(path.resolve().parent))  # as for a script, so that it finds its helpers
    try:
        # From source: cached bytecode misses an edit made within the same second.
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    except Exception as error:
        raise PolicyError(f"{path} failed to load: {type(error).__name__}: {error}") from error
    finally:
        sys.path.pop(0)
    classes = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type)
        and issubclass(value, Policy | PlainPolicy)
        and value not in (Policy, PlainPolicy)
    }
    if name not in classes:
        raise PolicyError(
            f"Name a subclass of brazo.Policy or PlainPolicy, as {path}:Name. It has: "
            f"{choices(name, classes)}"
        )
    return classes[name]
