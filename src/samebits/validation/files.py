"""Write a user's output file without risk to its previous contents."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def open_for_replacement(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a temporary file that atomically replaces `path` if the context exits normally, and is deleted otherwise.

    A symbolic link is followed, and an existing file's permissions are kept. A pipe or a device is written directly.
    """
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as file:
            yield file
        return
    target = Path(path).resolve()
    temporary_path = target.with_name(f".samebits-{uuid.uuid4().hex}.tmp")
    try:
        with temporary_path.open("xb") as file:
            if target.exists():
                target.open("ab").close()  # Raises for a read-only file, which a rename would replace.
                shutil.copymode(target, temporary_path)
            yield file
            file.flush()
            os.fsync(file.fileno())  # Some file systems report a full disk only here.
        temporary_path.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        temporary_path.unlink(missing_ok=True)
