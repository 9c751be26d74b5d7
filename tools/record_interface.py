"""Adds what is new in the public headers and the tgjit that it imports to tests/python/interface.txt.

It refuses if anything recorded there has changed in a way that would break a user's program.
"""

import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tgjit

ROOT = Path(__file__).parents[1]
RECORD = ROOT / "tests/python/interface.txt"
CONSTRUCTED_BY_USERS = {"Adam", "AdamW", "Context", "DeviceArray", "Function", "Ranks", "SGD", "Session"}
# Lines by the name that they declare.
Interface = dict[str, str]


def c_declarations(header: str) -> Iterator[str]:
    yield from (f"macro {name}" for name in re.findall(r"^#define (TG_\w+)", header, re.M))
    yield from (f"limit {n} {value}" for n, value in re.findall(r"^#define (TG_MAX\w+) (\d+)", header, re.M))
    text = " ".join(re.sub(r"/\*.*?\*/|^#(\\\n|[^\n])*", "", header, flags=re.S | re.M).split())
    for name, value in re.findall(r"\b(TG_\w+) = (\d+)", text):
        yield f"enum {name} {value}"
    for name, fields in re.findall(r"typedef struct (\w+) \{ (.*?) \}", text):
        yield f"struct {name} {fields}"
    for result, name, parameters in re.findall(r"(?:TG_API|typedef) ([\w *]*?)\b(tg_\w+)\((.*?)\);", text):
        types = re.sub(r"(?<=[\w*]) ?\b\w+(?=,|$)", "", parameters)
        yield f"function {name} {result.strip()} ({types})"


def parameters_of(function: Any) -> str:
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):  # no function, or one of the extension
        return ""
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(inspect.Signature(bare))[1:-1]


def python_declarations() -> Iterator[str]:
    for name in tgjit.__all__:
        value = getattr(tgjit, name)
        if not isinstance(value, type):
            yield f"python {name} {parameters_of(value)}"
            continue
        yield f"python {name} {parameters_of(value) if name in CONSTRUCTED_BY_USERS else ''}"
        own = [base for base in value.__mro__ if base.__module__.startswith("tgjit")]
        for member in {member for base in own for member in [*vars(base), *inspect.get_annotations(base)]}:
            found = getattr(value, member, None)
            # A method that is one of the functions has been described.
            if not member.startswith("_") and (found is None or found is not getattr(tgjit, member, None)):
                yield f"python {name}.{member} {parameters_of(found)}"


def by_name(lines: list[str]) -> Interface:
    return {" ".join(line.split()[:2]): line.strip() for line in sorted(lines)}


def present() -> Interface:
    headers = [path.read_text() for path in (ROOT / "include/tgjit").glob("*.h")]
    return by_name([line for text in headers for line in c_declarations(text)] + [*python_declarations()])


def recorded() -> Interface:
    return by_name(RECORD.read_text().splitlines())


def extends(line: str, old: str) -> bool:
    """Structs that say their size may gain fields, and Python's functions defaults and parameters."""
    kind, name, *rest = old.split(maxsplit=2)
    for required in re.findall(r"(?:^|, )(\w+)(?=,|$)", rest[0]) if kind == "python" and rest else ():
        line = re.sub(rf"(?<= ){required}=[^,]+", required, line)
    added = line.removeprefix(old)
    if added == line:
        return False
    if kind == "struct" and (rest[0].startswith("size_t size;") or name == "tg_op_arguments"):
        return True
    return not added or (kind == "python" and re.fullmatch(r"(,? (\*|\w+=[^,]+))+", added) is not None)


def breaks(old: Interface, new: Interface) -> list[str]:
    return [
        f"{line}  ->  {new.get(name)}" for name, line in old.items() if not extends(new.get(name, ""), line)
    ]


if __name__ == "__main__":
    if broken := breaks(recorded(), present()):
        sys.exit("\n".join(["This would break users' programs:", *broken]))
    RECORD.write_text("".join(f"{line}\n" for line in present().values()))
