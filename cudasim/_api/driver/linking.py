"""Linking several pieces of PTX into one image."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from attrs import Factory, define

from cudasim._api.arguments import Current, OptionalOutStruct, OutStruct
from cudasim._api.declarations import driver_call
from cudasim._api.loading import JitOptions, read_file
from cudasim._images import ImageError, InputType, link_input, pack, read_image
from cudasim._kernels import check_exports, check_unit, load_program
from cudasim._model.handles import Resource
from cudasim._model.host_memory import is_mapped
from cudasim._model.lifetimes import Kind
from cudasim._model.process import Process
from cudasim._model.status import Status, require


@contextmanager
def _as_link_error() -> Iterator[None]:
    try:
        yield
    except ImageError as error:
        raise ImageError(Status.INVALID_SOURCE, error.message) from None


@define(eq=False)
class LinkState(Resource):
    kind: ClassVar[Kind] = Kind.LINK_STATE

    capability: int
    options: JitOptions
    units: list[str] = Factory(list)
    image: ctypes.Array[ctypes.c_char] | None = None
    """The result, which the program may use for as long as the state lives."""

    def add(self, content: bytes, input_type: int) -> None:
        require(self.image is None)
        with self.options.logging():
            units = link_input(content, input_type, self.capability)
            for unit in units:
                check_unit(unit, self.capability)
            self.units += units
            with _as_link_error():
                check_exports(self.units, self.capability)


@driver_call()
def cuLinkCreate(context: Current, count: int, options: int, values: int) -> int:
    state = LinkState(context.device.profile.compute_capability, JitOptions(count, options, values))
    return context.process.handles.add(state, context).handle


@driver_call()
def cuLinkAddData(
    state: LinkState,
    input_type: int,
    data: int,
    size: int,
    _name: int,
    count: int,
    options: int,
    values: int,
) -> None:
    JitOptions(count, options, values).check_for_one_input()
    require(size and is_mapped(data, size))
    content = ctypes.string_at(data, size)
    if InputType.PTX in (input_type, InputType.of(content)):
        with state.options.logging():
            content = read_image(data)  # up to its NUL, whatever the size
    state.add(content, input_type)


@driver_call()
def cuLinkAddFile(
    state: LinkState, input_type: int, path: str, count: int, options: int, values: int
) -> None:
    JitOptions(count, options, values).check_for_one_input()
    state.add(read_file(path), input_type)


@driver_call()
def cuLinkComplete(state: LinkState, start: OutStruct, size: OptionalOutStruct) -> None:
    require(state.image is None, Status.INVALID_HANDLE)
    with state.options.logging():
        with _as_link_error():
            program = load_program(state.units, state.capability)
        for undefined in program.linked.assumed.values():
            raise ImageError(Status.INVALID_SOURCE, str(undefined))
    image = pack(state.units)
    state.image = ctypes.create_string_buffer(image)
    start.value = ctypes.addressof(state.image)
    if size is not None:
        size.value = len(image)


@driver_call()
def cuLinkDestroy(process: Process, state: LinkState) -> None:
    process.handles.destroy(state)
