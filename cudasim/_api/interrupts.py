"""Carries an exception, such as Ctrl-C's, across a C call. ctypes would print it and go on."""

import ctypes
import functools
import sys
import threading
import time

from cudasim._locks import end_cut_blocks

_set_async_exception = ctypes.PyDLL(None).PyThreadState_SetAsyncExc
_set_async_exception.argtypes = [ctypes.c_ulong, ctypes.py_object]
_THREAD_START_SECONDS = 1e-3


def raise_on_return(error: BaseException, status: int) -> int:
    """A status that has the exception raised in this thread when ctypes lets go of it.

    Any earlier, and the exception would land in what remains of the callback. The finaliser is
    made of C functions alone for the same reason.
    """
    end_cut_blocks(error)
    if sys.version_info < (3, 12):
        time.sleep(_THREAD_START_SECONDS)  # until it runs, a new thread has this one's id

    class Carrier(BaseException):
        """Python takes only a class here, and makes the exception by calling it."""

        def __new__(cls) -> BaseException:  # type: ignore[misc]
            return error

    arm = functools.partial(_set_async_exception, threading.get_ident(), Carrier)
    armed: int = type("Interrupted", (int,), {"__del__": staticmethod(arm)})(status)
    return armed
