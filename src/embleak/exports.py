"""A package's names, imported when they are first used: some of the libraries take seconds."""

import importlib
from collections.abc import Callable, Mapping


def on_first_use(package: str, modules: Mapping[str, str]) -> Callable[[str], object]:
    """The package's `__getattr__`. `modules` has the one that defines each name, or that is it."""

    def find(name: str) -> object:
        if name not in modules:
            raise AttributeError(f"module '{package}' has no attribute '{name}'")
        module = importlib.import_module(modules[name], package)
        return module if modules[name] == f".{name}" else getattr(module, name)

    return find
