"""Run Numba and LLVM on a thread of their own, isolated from the caller's stack size, signals and forks."""

import contextlib
import functools
import gc
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future

from numba.core import config
from numba.core.compiler_lock import global_compiler_lock
from numba.core.targetconfig import ConfigStack

_STACK_SIZE = 16 << 20


@functools.cache
def _get_stack_size_lock() -> contextlib.AbstractContextManager[object]:
    return threading.RLock()


_get_stack_size_lock()  # now, so that no two threads race to create it

if hasattr(os, "register_at_fork"):
    # A fork waits for the compilation in progress, or the child would inherit a locked, half-updated compiler.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
    os.register_at_fork(after_in_child=_get_stack_size_lock.cache_clear)
    os.register_at_fork(after_in_child=_get_stack_size_lock)


@contextlib.contextmanager
def use_large_thread_stacks() -> Iterator[None]:
    """Give threads that start in this context a large stack, and then restore the process's `threading.stack_size`."""
    with _get_stack_size_lock():
        user_size = threading.stack_size(_STACK_SIZE)
        try:
            yield
        finally:
            current_size = threading.stack_size(user_size)
            if current_size != _STACK_SIZE:  # another thread has set it meanwhile
                threading.stack_size(current_size)


class _JitDisabledOnOtherThreads:
    """A value of `config.DISABLE_JIT` that is false only while the reading thread holds the compiler lock."""

    def __bool__(self) -> bool:
        return not global_compiler_lock.is_locked()


def _run_locked[T](build: Callable[[], T], future: Future[T]) -> None:
    """Set `future` to the outcome of `build()`, called with the compiler lock held and the JIT enabled."""
    try:
        with global_compiler_lock:
            config.reload_config()  # now, or the compiler's own call could undo the assignment below
            disable_jit = config.DISABLE_JIT
            config.DISABLE_JIT = disable_jit and _JitDisabledOnOtherThreads()
            was_gc_enabled = gc.isenabled()
            gc.disable()  # the compiler makes millions of objects, and scanning them takes a tenth of its time
            try:
                future.set_result(build())
            finally:
                if was_gc_enabled:
                    gc.enable()
                config.DISABLE_JIT = disable_jit
    except BaseException as error:
        future.set_exception(error)


def run_compiler[T](build: Callable[[], T]) -> T:
    """Return `build()`, which compiles or loads code, or raise its exception.

    `build` runs under Numba's compiler lock on a new thread with a large stack, and ignores `NUMBA_DISABLE_JIT`. A
    KeyboardInterrupt reaches the caller at once, while `build` runs to completion: Numba cannot recover from one.
    """
    future: Future[T] = Future()
    if global_compiler_lock.is_locked():  # by this thread, so another one would deadlock
        # The options of the function that is compiling, such as `debug`, must not reach a cached kernel.
        flags_stack = ConfigStack()._stk._stack
        outer_flags, flags_stack[:] = flags_stack[:], []
        _run_locked(build, future)
        flags_stack[:] = outer_flags
        return future.result()
    thread = threading.Thread(target=_run_locked, args=(build, future), name="samebits-compiler", daemon=False)
    try:
        with use_large_thread_stacks():
            thread.start()
    except RuntimeError:  # at interpreter exit, or at the system's thread limit
        _run_locked(build, future)
    else:
        thread.join()
    return future.result()
