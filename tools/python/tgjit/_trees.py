"""Nested lists, tuples, dicts and dataclasses, taken apart into their leaves and put together again."""

import collections
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple


class Branch(NamedTuple):
    """A container without its leaves. Among its children, None stands for a leaf."""

    kind: type
    keys: tuple[Any, ...] | None  # of a dict, or the fields of a dataclass
    children: tuple["Branch | None", ...]


Structure = Branch | None
_DICTS = (dict, collections.OrderedDict)


def _opened(tree: Any) -> tuple[tuple[Any, ...] | None, Iterable[Any]] | None:
    """A container's keys and children. As a value, None is a container of nothing."""
    kind = type(tree)
    if kind in _DICTS:
        return tuple(tree), tree.values()
    if kind is list or kind is tuple or (isinstance(tree, tuple) and hasattr(kind, "_fields")):
        return None, tree
    if hasattr(kind, "__dataclass_fields__"):
        import dataclasses  # which is slow to load, and has been loaded

        names = tuple(field.name for field in dataclasses.fields(tree))
        return names, [getattr(tree, name) for name in names]
    return (None, ()) if tree is None else None


def _closed(branch: Branch, children: list[Any]) -> Any:
    kind, keys, _ = branch
    if kind in _DICTS:
        return kind(zip(keys or (), children, strict=True))
    if keys is None:
        return kind(children) if kind is list or kind is tuple else kind(*children)
    made: Any = object.__new__(kind)  # its __post_init__ has been through these values already
    for name, child in zip(keys, children, strict=True):
        object.__setattr__(made, name, child)
    return made


def _take_apart(tree: Any, leaves: list[Any]) -> Structure:
    opened = _opened(tree)
    if opened is None:
        leaves.append(tree)
        return None
    return Branch(type(tree), opened[0], tuple([_take_apart(child, leaves) for child in opened[1]]))


def flatten(tree: Any) -> tuple[list[Any], Structure]:
    leaves: list[Any] = []
    return leaves, _take_apart(tree, leaves)


def _put_together(structure: Structure, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    return _closed(structure, [_put_together(child, leaves) for child in structure.children])


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Any:
    return _put_together(structure, iter(leaves))


def _steps(branch: Branch) -> Sequence[Any]:
    names: Sequence[Any] = branch.keys or getattr(branch.kind, "_fields", ())
    return names or range(len(branch.children))


def paths(structure: Structure, path: tuple[Any, ...] = ()) -> Iterator[tuple[Any, ...]]:
    """The keys and positions that lead to each leaf."""
    if structure is None:
        yield path
        return
    for step, child in zip(_steps(structure), structure.children, strict=True):
        yield from paths(child, (*path, step))


def _described(kind: type, keys: tuple[Any, ...] | None, count: int) -> str:
    if kind is type(None):
        return "None"
    return f"a {kind.__name__} of {count if keys is None else list(keys)}"


def _children_like(branch: Branch, tree: Any, role: str) -> list[Any]:
    """In the branch's order. A list passes for a tuple, and a dict's order does not count."""
    opened = _opened(tree)
    keys, children = (opened[0], list(opened[1])) if opened else (None, [])
    fits = opened is not None and len(children) == len(branch.children)
    if not fits or (keys is None) != (branch.keys is None) or set(keys or ()) != set(branch.keys or ()):
        found = _described(type(tree), keys, len(children)) if opened else f"a {type(tree).__name__}"
        raise TypeError(f"{role} has {found} in place of {_described(*branch[:2], len(branch.children))}")
    by_key = dict(zip(keys or (), children, strict=False))
    return children if branch.keys is None else [by_key[key] for key in branch.keys]


def leaves_like(structure: Structure, tree: Any, role: str) -> list[Any]:
    """The leaves of a tree that must have this structure. `role` names it in errors."""
    if structure is not None:
        pairs = zip(structure.children, _children_like(structure, tree, role), strict=True)
        return [leaf for child, part in pairs for leaf in leaves_like(child, part, role)]
    if _opened(tree) is not None:
        raise TypeError(f"{role} has {'None' if tree is None else 'a container'} in place of an array")
    return [tree]


def spread(structure: Structure, settings: Any, role: str) -> list[Any]:
    """A setting for each leaf, from a tree in which a leaf, or None, stands for all that lies below it."""
    if structure is None or settings is None or _opened(settings) is None:
        return [settings for _ in paths(structure)]
    pairs = zip(structure.children, _children_like(structure, settings, role), strict=True)
    return [setting for child, part in pairs for setting in spread(child, part, role)]


def tree_leaves(tree: Any) -> list[Any]:
    """What nested lists, tuples, dicts and dataclasses hold, in order."""
    return flatten(tree)[0]


def tree_map(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """Applies the function to each leaf, and to the same leaf of the other trees."""
    leaves, structure = flatten(tree)
    rest = [leaves_like(structure, other, f"tree {number}") for number, other in enumerate(others, 2)]
    return unflatten(structure, [function(*group) for group in zip(leaves, *rest, strict=True)])
