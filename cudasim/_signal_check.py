"""For functions that C calls, where ctypes would print a signal's exception and go on."""

import opcode
from types import FunctionType

_RESUME = opcode.opmap["RESUME"]
_AFTER_YIELD_FROM = 2


def skip_first_signal_check(function: FunctionType) -> None:
    """Python looks for signals on entering a function, before its first `try`, but not on
    resuming one. A signal that came during the client's C code would be lost there."""
    code = bytearray(function.__code__.co_code)
    offset = 2 * code[::2].index(_RESUME)
    code[offset + 1] = _AFTER_YIELD_FROM
    function.__code__ = function.__code__.replace(co_code=bytes(code))
