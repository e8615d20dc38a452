"""Libraries: code that belongs to no context, and is loaded into each that uses it."""

import ctypes

from cudasim._api.arguments import Current, OptionalOutStruct, OutAddress, array_at
from cudasim._api.declarations import Needs, driver_call
from cudasim._api.loading import JitOptions, load_code_lazily
from cudasim._api.outputs import write_extent, write_handles
from cudasim._model.modules import Kernel, Library
from cudasim._model.process import Process
from cudasim._model.status import CudaError, Status, require, unsupported
from cudasim._model.work import Blocking

_HOST_TABLE, _BINARY_IS_PRESERVED = 0, 1


def _check_options(options: int, count: int, *allowed: int) -> None:
    given = set(array_at(ctypes.c_int, options, count))
    require(given.issubset(allowed))
    if _HOST_TABLE in given:
        raise CudaError(Status.INVALID_IMAGE, "a table of unified functions is not supported")


def _load(process: Process, source: int | str, options: JitOptions) -> Blocking[int]:
    library = process.handles.add(Library(process, load_code_lazily(process, source, options)))
    if process.loads_eagerly and library.code.can_load:
        yield from library.load_everywhere()
    return library.handle


@driver_call(twin="cudaLibraryLoadData", twin_needs=Needs.INIT)
def cuLibraryLoadData(
    process: Process,
    image: int,
    options: int,
    values: int,
    count: int,
    library_options: int,
    _library_values: int,
    library_count: int,
) -> Blocking[int]:
    _check_options(library_options, library_count, _HOST_TABLE, _BINARY_IS_PRESERVED)
    return (yield from _load(process, image, JitOptions(count, options, values)))


@driver_call(twin="cudaLibraryLoadFromFile", twin_needs=Needs.INIT)
def cuLibraryLoadFromFile(
    process: Process,
    path: str,
    options: int,
    values: int,
    count: int,
    library_options: int,
    _library_values: int,
    library_count: int,
) -> Blocking[int]:
    _check_options(library_options, library_count, _HOST_TABLE)
    return (yield from _load(process, path, JitOptions(count, options, values)))


@driver_call(twin="cudaLibraryUnload", twin_needs=Needs.INIT, unsafe_in_capture=True)
def cuLibraryUnload(library: Library) -> Blocking[None]:
    yield from library.drain()
    library.process.handles.destroy(library)


@driver_call(twin="cudaLibraryGetKernel", twin_needs=Needs.INIT)
def cuLibraryGetKernel(library: Library, name: str) -> int:
    return library.kernel(name).handle


@driver_call(twin="cudaLibraryGetKernelCount", twin_needs=Needs.INIT)
def cuLibraryGetKernelCount(library: Library) -> int:
    return len(library.code.kernels)


@driver_call(twin="cudaLibraryEnumerateKernels", twin_needs=Needs.INIT)
def cuLibraryEnumerateKernels(kernels: OutAddress, capacity: int, library: Library) -> None:
    names = list(library.code.kernels)[:capacity]
    write_handles(kernels, [library.kernel(name).handle for name in names])


@driver_call()
def cuLibraryGetModule(library: Library, context: Current) -> int:
    return library.module(context).handle


@driver_call(twin="cudaLibraryGetGlobal")
def cuLibraryGetGlobal(
    start: OptionalOutStruct, size: OptionalOutStruct, library: Library, name: str, context: Current
) -> None:
    write_extent(start, size, lambda: library.module(context).variable(name))


@driver_call(twin="cudaLibraryGetManaged", twin_needs=Needs.INIT)
def cuLibraryGetManaged(
    start: OptionalOutStruct, size: OptionalOutStruct, library: Library, name: str
) -> None:
    write_extent(start, size, lambda: library.managed_variable(name))


@driver_call(twin="cudaLibraryGetUnifiedFunction")
def cuLibraryGetUnifiedFunction(library: Library, name: str) -> int:
    functions = library.code.program.linked.functions
    require(any(it.name == name and not it.is_kernel for it in functions))
    raise unsupported("a unified function pointer")


@driver_call()
def cuKernelGetFunction(kernel: Kernel, context: Current) -> int:
    function = kernel.function(context)
    function.loaded = True
    return function.handle


@driver_call()
def cuKernelGetLibrary(kernel: Kernel) -> int:
    return kernel.library.handle
