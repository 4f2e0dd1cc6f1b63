"""Reading TOML that people write, with errors that help them correct it."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from harness.contract.errors import UsageError, unknown_name

T = TypeVar("T", bound=msgspec.Struct)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None


def convert(table: object, kind: type[T], where: str) -> T:
    """`table` as a `kind`. A misspelt key is an error, which suggests the nearest one."""
    try:
        _check_keys(table, kind)
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        raise UsageError(f"In {where}: {error}.") from None
    except UsageError as error:
        raise UsageError(f"In {where}: {error}") from None


def _check_keys(table: object, kind: Any) -> None:
    is_struct = isinstance(kind, type) and issubclass(kind, msgspec.Struct)
    if not (is_struct and isinstance(table, dict)):
        return
    fields = {field.name: field.type for field in msgspec.structs.fields(kind)}
    for key, value in table.items():
        if key not in fields:
            raise unknown_name("key", key, fields)
        _check_keys(value, fields[key])
