"""Imports the libraries that only movies and the viewer need."""

from __future__ import annotations

import importlib
from typing import Any


def need(module: str, extra: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f'{purpose} needs {error.name or module}; install it with: pip install "voxray[{extra}]"'
        ) from error
