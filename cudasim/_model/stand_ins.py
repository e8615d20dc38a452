"""A Python function that runs in place of a kernel. NumPy is imported when one is made."""

from __future__ import annotations

import ctypes
import inspect
import traceback
import typing
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from attrs import frozen

from cudasim._errors import CudasimError
from cudasim._kernels import KernelInfo
from cudasim._model.address_space import AddressSpace
from cudasim._model.status import CudaError, Status
from cudasim._model.units import round_up

if TYPE_CHECKING:
    from cudasim._model.launches import Shape
    from cudasim._model.process import Process

_POINTER_BYTES = 8
_LAUNCH_KEYWORDS = ("grid", "block")


class _Parameter(NamedTuple):
    name: str
    dtype: Any
    is_buffer: bool
    offset: int
    size: int


@frozen
class StandIn:
    function: Callable[..., object]
    parameters: tuple[_Parameter, ...]
    keywords: tuple[str, ...]

    @classmethod
    def of(cls, function: Callable[..., object]) -> StandIn:
        parameters, keywords, offset = [], [], 0
        for declared in inspect.signature(function, eval_str=True).parameters.values():
            if declared.kind is declared.KEYWORD_ONLY and declared.name in _LAUNCH_KEYWORDS:
                keywords.append(declared.name)
                continue
            dtype, is_buffer = _read_annotation(declared)
            size = _POINTER_BYTES if is_buffer else dtype.itemsize
            offset = round_up(offset, _POINTER_BYTES if is_buffer else dtype.alignment)
            parameters.append(_Parameter(declared.name, dtype, is_buffer, offset, size))
            offset += size
        return cls(function, tuple(parameters), tuple(keywords))

    def describe(self, name: str, compute_capability: int) -> KernelInfo:
        """For an image whose own description of the kernel cannot be read."""
        layout = tuple((parameter.offset, parameter.size) for parameter in self.parameters)
        size = sum(layout[-1]) if layout else 0
        return KernelInfo(name, layout, size, ptx_target=compute_capability)

    def bind(
        self, process: Process, info: KernelInfo, shape: Shape, packed: bytes
    ) -> Callable[[], None]:
        wanted = [size for _, size in info.parameters]
        given = [parameter.size for parameter in self.parameters]
        if wanted != given:
            raise CudaError(
                Status.INVALID_VALUE,
                f"kernel {info.name} has parameters of {wanted} bytes, but its stand-in's "
                f"annotations say {given}",
            )

        def run() -> None:
            try:
                arguments = [
                    _argument(process.memory, parameter, packed[offset : offset + size])
                    for parameter, (offset, size) in zip(
                        self.parameters, info.parameters, strict=True
                    )
                ]
                self.function(*arguments, **{name: getattr(shape, name) for name in self.keywords})
            except CudaError as error:
                process.fail(error.status, f"the stand-in for {info.name} failed: {error.notice}")
            except Exception:
                report = traceback.format_exc().rstrip()
                process.fail(Status.LAUNCH_FAILED, f"the stand-in for {info.name} raised\n{report}")

        return run


def _read_annotation(declared: inspect.Parameter) -> tuple[Any, bool]:
    try:
        import numpy
    except ImportError:
        raise CudasimError("stand-ins need NumPy: pip install numpy") from None

    annotation = declared.annotation
    origin = typing.get_origin(annotation)
    is_buffer = origin is not None and getattr(origin, "__name__", "") in ("ndarray", "NDArray")
    if is_buffer:
        annotation = typing.get_args(annotation)[-1]
        annotation = (typing.get_args(annotation) or (annotation,))[0]
    is_positional = declared.kind in (declared.POSITIONAL_ONLY, declared.POSITIONAL_OR_KEYWORD)
    is_number = isinstance(annotation, type) and issubclass(annotation, numpy.number | numpy.bool_)
    if is_positional and (is_number or isinstance(annotation, numpy.dtype)):
        try:
            dtype = numpy.dtype(annotation)
        except TypeError:  # an abstract type, such as numpy.floating
            pass
        else:
            if not dtype.hasobject:
                return dtype, is_buffer
    raise CudasimError(
        f"parameter {declared.name!r} of a stand-in must be positional, and annotated with a NumPy "
        "type of fixed size, such as np.int32, or for a pointer NDArray[np.float32]"
    )


def _argument(memory: AddressSpace, parameter: _Parameter, raw: bytes) -> object:
    """A pointer becomes a view that runs to the end of its allocation, and NULL becomes None."""
    import numpy

    if not parameter.is_buffer:
        return numpy.frombuffer(raw, parameter.dtype)[0]
    address = int.from_bytes(raw, "little")
    if not address:
        return None
    allocation = memory.find(address)
    window = allocation.block.window(may_write=True) if allocation else None
    if allocation is None or window is None:
        cause = f"{parameter.name} points to {address:#x}, which is in no allocation"
        raise CudaError(Status.ILLEGAL_ADDRESS, cause)
    allocation.count_as_written()
    size = allocation.end - address
    buffer = (ctypes.c_char * size).from_address(window.host_address + address - window.start)
    # A view that the stand-in keeps must not outlive the mapping behind it.
    vars(buffer)["storage"] = allocation.block.storage and allocation.block.storage.extent()
    view = numpy.frombuffer(memoryview(buffer), parameter.dtype, size // parameter.dtype.itemsize)
    view.flags.writeable = window.writable
    return view
