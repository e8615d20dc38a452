"""Hears of all work in streams, and hands each piece to the checks that concern it."""

from __future__ import annotations

from collections import deque
from itertools import chain
from typing import TYPE_CHECKING

from cudasim._findings import catalogue, clocks
from cudasim._findings.clocks import Lane
from cudasim._findings.hooks import Moment, hook
from cudasim._findings.host_buffers import HostBuffers
from cudasim._findings.kernel_arguments import pointer_readers
from cudasim._findings.kernel_order import KernelOrder
from cudasim._findings.kernels import report_defect, report_fault
from cudasim._findings.log import Log, Tally
from cudasim._findings.places import Site
from cudasim._findings.races import Races
from cudasim._findings.records import Records
from cudasim._kernels import Defect, KernelInfo, Span
from cudasim._model.address_space import DEVICE_ADDRESSES, AddressSpace
from cudasim._model.allocations import Allocation
from cudasim._model.regions import Place
from cudasim._model.sharing.ipc_events import INTERPROCESS
from cudasim._model.streams import NON_BLOCKING, Event, Stream
from cudasim._model.transfers import Box, Side
from cudasim._model.work import CleanUp, Gate, HostCallback, Work

if TYPE_CHECKING:
    from cudasim._findings.watch import Watch

_MOST_BLAMED, _MOST_SIGNALS = 32, 16
_ONLY_ON_REQUEST = ("uninitialised-read", "shared-race", "divergent-barrier")
_PINNED, _MANAGED = Place.PINNED, Place.MANAGED
_WORD_BYTES = 8
_UNUSUAL = (Gate, HostCallback, CleanUp)

_SUBMITTING = """
    cuMemcpy* cuMemset* cuLaunch* cuGraphLaunch cuStreamWaitValue* cuStreamBatchMemOp
    cudaMemcpy* cudaMemset* cudaLaunch* cudaGraphLaunch
    cuWaitExternalSemaphoresAsync cudaWaitExternalSemaphoresAsync
    cuStreamWaitEvent cudaStreamWaitEvent
"""
_FREEING = "cuMemFreeAsync cudaFreeAsync"
_SIGNALLING = """
    cuStreamWriteValue* cuStreamBatchMemOp
    cuSignalExternalSemaphoresAsync cudaSignalExternalSemaphoresAsync
"""


@hook(Moment.BEFORE, _SUBMITTING)
def _submitting(watch: Watch, site: Site) -> None:
    watch.order.site = site


@hook(Moment.AFTER, _SIGNALLING)
def _signalled(watch: Watch) -> None:
    watch.order.forget()


@hook(Moment.AFTER, "cuEventRecord* cudaEventRecord*")
def _recorded(watch: Watch, first: int) -> None:
    """Another process may wait for an IPC event, and then tell this one."""
    event = watch.process.handles.live.get(first)
    if isinstance(event, Event) and event.flags & INTERPROCESS and event.record:
        watch.order.note_signal(event.record)


@hook(Moment.BEFORE, _FREEING)
def _freeing(watch: Watch, first: int, site: Site) -> Allocation | None:
    watch.order.site, watch.order.clean_up = site, None
    return watch.process.memory.allocations.get(first)


@hook(Moment.AFTER, _FREEING)
def _freed(watch: Watch, earlier: Allocation | None) -> None:
    watch.order.freed(earlier)


class Order:
    """The model's watcher."""

    def __init__(self, log: Log, records: Records, memory: AddressSpace) -> None:
        self._log, self._records, self._memory = log, records, memory
        self.site: Site | None = None
        """Of the latest call that submits work."""
        self.fault: Tally | None = None
        self.clean_up: Work | None = None
        """The latest, which is how a free is queued."""
        self._kernels = KernelOrder(log, records)
        self._races = Races(log, records, self._kernels)
        self._buffers = HostBuffers(log, records)
        self._lanes: dict[Stream, Lane] = {}
        self._passed_dead: deque[int] = deque(maxlen=_MOST_BLAMED)
        """Freed allocations that a launch was given, and so has been blamed for already."""
        self._handovers: deque[Work] = deque()
        """Waits on memory and host callbacks. Programs order work with these in ways unseen."""
        self._signals: deque[Work] = deque(maxlen=_MOST_SIGNALS)
        """Work whose end the host can learn of with no wait, as by polling its own memory."""

    def forget(self) -> None:
        """The host, or another stream, may learn from memory that the work so far is over."""
        self._races.forget()
        self._buffers.note_signal()

    def submitted(self, work: Work) -> None:
        if self._signals:
            self._heed_signals()
        work.note = clocks.stamp(work, self.site, self._lanes)
        if isinstance(work, _UNUSUAL):
            if isinstance(work, CleanUp):
                self.clean_up = work
                return
            self._is_blind()
            self._handovers.append(work)
            self.forget()

    def note_signal(self, work: Work) -> None:
        self._signals.append(work)
        self._buffers.note_signal()

    def _heed_signals(self) -> None:
        for work in [it for it in self._signals if it.done]:
            self._signals.remove(work)
            clocks.note_wait(work)

    def transferred(self, work: Work, target: Side, source: Side | None, box: Box) -> None:
        is_blind, place = self._handovers and self._is_blind(), target[0].place
        if (place is _PINNED or place is _MANAGED) and (allocation := target[0].allocation):
            self._buffers.note_device_write(allocation)
            if box.volume <= _WORD_BYTES:
                self._signals.append(work)
            if source and place is _PINNED and not is_blind:
                self._buffers.watch(work, "target", target, box)
        if not is_blind:
            if source and (region := source[0]).place is _PINNED and region.allocation:
                self._buffers.watch(work, "source", source, box)
            self._races.note(work, Races.transfer, (target, source, box))

    def freed(self, allocation: Allocation | None) -> None:
        work, self.clean_up = self.clean_up, None
        if work and allocation:
            self._races.note(work, Races.free, allocation)

    def wants_spans(self, work: Work, kernel: str, threads: int) -> bool:
        """If other work shares its memory in no order, or may yet, as nobody waits for this."""
        stamp, kernels = work.note, self._kernels
        is_needed = kernels.is_contested(stamp)
        if (not is_needed and stamp[1] <= stamp[0].awaited) or self._memory.is_checked:
            return False
        if (
            kernels.can_afford(stamp, kernel, threads, is_needed)
            and not work.stream.context.process.settings.timing_only
            and (is_needed or self._has_rival(work.stream))
        ):
            kernels.pay(stamp, kernel, threads, is_needed)
            return True
        kernels.ran(stamp, kernel, [])
        return False

    def _has_rival(self, stream: Stream) -> bool:
        """Whether some other stream is in no implicit order with it."""
        if stream.flags & NON_BLOCKING:
            return True  # the legacy one
        home = stream.context.home
        made = (it for context in (home, *home.partitions) for it in context.resources)
        return any(
            other is not stream and (not stream.legacy or other.flags & NON_BLOCKING)
            for other in chain(self._lanes, made)
            if isinstance(other, Stream) and other.id and other.context.alive and not other.legacy
        )

    def launched(self, work: Work, kernel: KernelInfo, parameters: bytes, threads: int) -> None:
        memory, lowest, allocations = self._memory, DEVICE_ADDRESSES.start, []
        read_alone, read_inside = pointer_readers(kernel.parameters)
        for address in read_alone(parameters):
            if address < lowest:
                continue
            if allocation := memory.allocations.get(address) or memory.find(address):
                allocations.append(allocation)
            elif address in DEVICE_ADDRESSES and not memory.find(address - 1):
                grave = self._records.grave(address)
                if grave and self.site:
                    self._passed_dead.append(grave.value)
                    self._records.report_dead(catalogue.USE_AFTER_DESTROY, grave, self.site)
        for address in read_inside(parameters):  # a stale one may be mere padding
            if address >= lowest and (allocation := memory.find(address)):
                allocations.append(allocation)
        for allocation in allocations:
            if allocation.heap.on_host:
                self._buffers.note_device_write(allocation)
                if allocation.size <= _WORD_BYTES or not allocation.is_managed:
                    self._signals.append(work)
        if not (self._handovers and self._is_blind()):
            may_tell = memory.is_checked or self._kernels.can_afford(
                work.note, kernel.name, threads, True
            )
            self._races.note(work, Races.launch, (allocations, may_tell))

    def skipped(self, address: int) -> None:
        if self.site and (grave := self._records.grave(address)):
            self._records.report_dead(catalogue.USE_AFTER_DESTROY, grave, self.site)

    def advancing(self, awaited: list[Work]) -> None:
        if self._buffers.samples:
            self._buffers.compare(awaited)
        for work in awaited:
            clocks.note_wait(work)
        if deferred := self._races.deferred:
            lane, position, _, _ = deferred[-1][0].note
            if position <= lane.awaited:
                deferred.clear()

    def found(self, work: Work, kernel: str, defect: Defect) -> None:
        if defect.name in _ONLY_ON_REQUEST and not self._memory.is_checked:
            return
        grave = self._records.grave(defect.address) if defect.address else None
        if not grave or grave.value not in self._passed_dead:
            report_defect(self._log, self._records, kernel, defect, work.note[3], grave)

    def touched(self, work: Work, kernel: str, spans: list[Span]) -> None:
        self._kernels.ran(work.note, kernel, spans)

    def poisoned(self, cause: str, culprit: Work | None) -> None:
        site = culprit.note[3] if culprit else None
        self.fault = report_fault(self._log, self._records, self._memory, cause, site)

    def _is_blind(self) -> bool:
        while self._handovers and self._handovers[0].done:
            self._handovers.popleft()
        return bool(self._handovers)
