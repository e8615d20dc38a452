"""What a running kernel asks of the host: windows on memory, printf, malloc, free and assert."""

import ctypes
import threading
from collections import deque

from cudasim._kernels import layout
from cudasim._kernels.defects import Defects
from cudasim._kernels.device_runtime import DeviceRuntime
from cudasim._kernels.environment import Environment, Window
from cudasim._kernels.faults import Fault
from cudasim._kernels.heap import HEADER_BYTES, Heap
from cudasim._kernels.layout import Access, Found, Grid, Request
from cudasim._kernels.printf import Formatter, lost_conversion
from cudasim._kernels.program import Program
from cudasim._kernels.slot import Slot
from cudasim._kernels.textures import NO_TEXTURE, Descriptor
from cudasim._locks import under

MAX_STRING_BYTES = 1 << 20
_STRING_STEP = 256
# A kernel that roams over more allocations than a slot remembers would be asking all the time.
_MOST_EXACT_WINDOWS = 4 * layout.KNOWN_WINDOWS


class _BadAddress(Exception):
    def __init__(self, address: int) -> None:
        self.address = address


def thread_and_block(slot: Slot) -> tuple[str, str]:
    """The indices of the thread that made the last request or fault, as "x,y,z" each."""
    return slot.index_of(slot.header.thread), slot.block_index


class Services:
    """Those of one launch. It answers one slot at a time."""

    def __init__(
        self,
        program: Program,
        environment: Environment,
        grid: Grid,
        cooperative: bool,
        defects: Defects,
    ) -> None:
        self.runtime: DeviceRuntime | None = None
        self._program = program
        self._defects = defects
        self._windows_given = 0
        self._environment = environment
        self._grid = grid
        self._cooperative = cooperative
        self._lock = threading.RLock()
        self._printed: deque[bytes] = deque()
        self._printed_bytes = 0
        self._textures: dict[int, Descriptor] = {}  # alive for as long as a site may point at one
        self.failed_assertion: tuple[int, str, str] | None = None

    def answer(self, slot: Slot) -> int:
        return under(self._lock, self._answer, slot)

    def _answer(self, slot: Slot) -> int:
        first, second, *rest = slot.header.arguments
        try:
            match slot.header.request:
                case Request.WINDOW:
                    return self._give_window(slot, first, second, rest[0])
                case Request.SUSPECT:
                    self._defects.judge(slot, first, second, rest[0])
                case Request.TEXTURE:
                    return self._give_descriptor(slot, first, bool(second))
                case Request.DEVICE_RUNTIME:
                    if self.runtime is None:
                        self.runtime = DeviceRuntime(self._program, self._environment, self._heap)
                    return self.runtime.answer(first, slot, _Reader(self, slot))
                case Request.VPRINTF:
                    return self._print(slot, first, second)
                case Request.MALLOC:
                    return self._heap().allocate(first)
                case Request.FREE if first:
                    self._free(slot, first)
                case Request.ASSERTFAIL:
                    self._report_assertion(slot, first, second, *rest)
        except _BadAddress as error:
            slot.fail(Fault.UNMAPPED, error.address)
        return 0

    def window(self, address: int) -> Window | None:
        start, end = layout.WORKSPACE_BASE, layout.WORKSPACE_BASE + Grid.workspace.size
        if self._cooperative and start <= address < end:
            return Window(start, end, ctypes.addressof(self._grid) + Grid.workspace.offset, True)
        if self.runtime and self.runtime.window.start <= address < self.runtime.window.end:
            return self.runtime.window
        window = self._environment.memory.window(address)
        return window if window and window.start <= address < window.end else None

    def _give_window(self, slot: Slot, address: int, width: int, access: int) -> Found:
        """Only the allocation's part of it, so that an access outside that has to ask."""
        window, nearest = self.window(address), self._environment.memory.nearest_allocation(address)
        is_stray = nearest and not nearest.start <= address <= nearest.stop - width
        if nearest and is_stray:
            self._defects.outside_allocation(slot, address, width, nearest)
        elif window is None and access & Access.BANKED:
            self._defects.outside_bank(slot)
        if window is None or address + width > window.end:
            return Found.NOTHING
        if is_stray:
            slot.allow_stray(window)
            return Found.STRAY
        self._windows_given += 1
        if self._windows_given > _MOST_EXACT_WINDOWS and not self._environment.check:
            nearest = slot.generation = None
        slot.add_window(window, nearest or range(window.start, window.end))
        return Found.WINDOW

    def _give_descriptor(self, slot: Slot, handle: int, is_surface: bool) -> int:
        """As on hardware, what is no texture reads as zeros."""
        found = self._textures.get(handle) or self._environment.texture(handle)
        if found is None or found.is_surface != is_surface:
            if is_surface:
                return 0
            self._defects.no_texture(slot, handle)
            return ctypes.addressof(NO_TEXTURE)
        if found.is_stale:
            self._defects.no_texture(slot, handle)
        return ctypes.addressof(self._textures.setdefault(handle, found))

    def flush(self) -> None:
        if self._printed:
            text = b"".join(self._printed)
            self._printed.clear()
            self._environment.write_stdout(text)

    def _print(self, slot: Slot, address: int, arguments: int) -> int:
        if not address:
            return -1
        reader = _Reader(self, slot)
        template, formatter = reader.read_string(address), Formatter(reader, arguments)
        if conversion := lost_conversion(template):
            self._defects.lost_conversion(slot, conversion)
        if text := formatter.format(template):
            self._printed.append(text)
            self._printed_bytes += len(text)
        # The buffer is a ring: new output takes the place of the oldest.
        while self._printed and self._printed_bytes > self._environment.printf_bytes:
            self._printed_bytes -= len(self._printed.popleft())
        return formatter.count

    def _free(self, slot: Slot, address: int) -> None:
        heap = self._heap()
        if heap.is_free(address):
            slot.fail(Fault.DOUBLE_FREE, address)
        elif not heap.free(address):
            self._defects.bad_free(slot)
            # A GPU only looks for the block's header.
            header = address - HEADER_BYTES
            if not (slot.own_window(header) or self.window(header)):
                slot.fail(Fault.FOREIGN_FREE, address)

    def _heap(self) -> Heap:
        state = self._environment.engine_state
        heap = state.get("heap")
        if not isinstance(heap, Heap):
            window = self._environment.heap()
            size = min(window.end - window.start, self._environment.heap_bytes)
            heap = state["heap"] = Heap(window.start, size)
        return heap

    def _report_assertion(
        self, slot: Slot, message: int, file: int, line: int, function: int
    ) -> None:
        """The thread ends, but the slice goes on, so that others get to report theirs."""
        read = _Reader(self, slot).read_string
        thread, block = thread_and_block(slot)
        self._environment.write_stderr(
            b"%s:%d: %s: block: [%s], thread: [%s] Assertion `%s` failed.\n"
            % (read(file), line, read(function), block.encode(), thread.encode(), read(message))
        )
        self.failed_assertion = self.failed_assertion or (slot.header.instruction, thread, block)


class _Reader:
    """Memory as the thread that is asking sees it."""

    def __init__(self, services: Services, slot: Slot) -> None:
        self._services = services
        self._slot = slot

    def _read_some(self, address: int, most: int) -> bytes:
        window = self._slot.own_window(address) or self._services.window(address)
        if window is None:
            raise _BadAddress(address)
        host = window.host_address + address - window.start
        return ctypes.string_at(host, min(most, window.end - address))

    def read(self, address: int, size: int) -> bytes:
        data = self._read_some(address, size)
        return (
            data if len(data) == size else data + self.read(address + len(data), size - len(data))
        )

    def write(self, address: int, data: bytes) -> None:
        own = self._slot.own_window(address)
        window = own or self._services.window(address)
        if window is None or not (own or window.writable) or address + len(data) > window.end:
            raise _BadAddress(address)
        offset = address - window.start
        ctypes.memmove(window.host_address + offset, data, len(data))
        if window.shadow_address:
            ctypes.memset(window.shadow_address + offset, 1, len(data))

    def read_string(self, address: int) -> bytes:
        text = bytearray()
        while len(text) < MAX_STRING_BYTES:
            part, end, _ = self._read_some(address + len(text), _STRING_STEP).partition(b"\0")
            text += part
            if end:
                break
        return bytes(text)
