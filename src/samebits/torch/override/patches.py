"""Temporary changes to PyTorch's Python modules, some of which take seconds to import."""

import contextlib
import importlib.abc
import importlib.machinery
import inspect
import sys
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from types import ModuleType

type Patch = Callable[[], contextlib.AbstractContextManager[object]]


@contextlib.contextmanager
def replace_attribute(owner: object, name: str, value: object) -> Iterator[None]:
    previous = inspect.getattr_static(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, previous)


@contextlib.contextmanager
def replace_items[K, V](mapping: MutableMapping[K, V], items: dict[K, V]) -> Iterator[None]:
    previous = {key: mapping[key] for key in items if key in mapping}
    mapping.update(items)
    try:
        yield
    finally:
        for key in items:
            del mapping[key]
        mapping.update(previous)


class _ImportHook(importlib.abc.MetaPathFinder):
    """Calls `callback` when the source module `name` has been executed."""

    def __init__(self, name: str, callback: Callable[[], object]) -> None:
        self._name, self._callback = name, callback

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == self._name else None
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_call_back(module: ModuleType) -> None:
                execute(module)
                self._callback()

            spec.loader.exec_module = execute_and_call_back  # type: ignore[method-assign]
        return spec


@contextlib.contextmanager
def patch_when_imported(module_name: str, patch: Patch) -> Iterator[None]:
    """Enter `patch()` now if `module_name` is imported, and otherwise when it is, until this context ends."""
    with contextlib.ExitStack() as stack:
        if module_name in sys.modules:
            stack.enter_context(patch())
        else:
            hook = _ImportHook(module_name, lambda: stack.enter_context(patch()))
            sys.meta_path.insert(0, hook)
            stack.callback(sys.meta_path.remove, hook)
        yield
