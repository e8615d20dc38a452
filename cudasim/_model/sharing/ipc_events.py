"""Events that several processes record and wait for: two counters, of records begun and done."""

from __future__ import annotations

from attrs import define, field

from cudasim._model.context import Context
from cudasim._model.sharing.notes import EVENT_SLOTS, Note, Subject
from cudasim._model.status import CudaError, Status, in_place_of_crash, require
from cudasim._model.streams import Event, Stream, submit_apart
from cudasim._model.work import Gate, Work

NO_TIMING, INTERPROCESS = 0x02, 0x04


@define(eq=False)
class _Record(Work):
    _note: Note
    _number: int
    gates: list[Gate]
    """Those ahead of it in its stream."""

    def run(self) -> bool:
        counters = self._note.counters()
        counters.completed = max(counters.completed, self._number)
        if self._number == counters.recorded:
            counters.is_lost = False
        return True

    def is_held(self) -> bool:
        return not all(gate.is_open() for gate in self.gates)

    def abandon(self) -> None:
        """Work runs late here. Only a fault or a closed gate would have kept a GPU from it."""
        if self.stream.context.process.fault or self.is_held():
            self._note.counters().is_lost = True
        else:
            self.run()


def _gates_in(stream: Stream) -> list[Gate]:
    """It looks back only as far as the last record, which knows the rest."""
    gates: list[Gate] = []
    for work in reversed(stream.queue):
        if isinstance(work, _Record):
            return gates + [gate for gate in work.gates if not gate.done]
        if isinstance(work, Gate):
            gates.append(work)
    return gates


@define(eq=False)
class InterprocessEvent(Event):
    _imported: Note | None = None
    note: Note = field(init=False)
    _page: int = field(init=False)
    """Among its context's."""
    _own_record: int = 0
    """The number of the latest record that this process made."""

    @classmethod
    def open(cls, context: Context, handle: bytes) -> InterprocessEvent:
        try:
            note = Note.find(context.process, Subject.EVENT, handle)
        except CudaError as error:
            raise CudaError(Status.MAP_FAILED, error.notice) from None
        require(note.fields.exporter != context.process.serial, Status.INVALID_CONTEXT)
        note.fields.importers = True  # for good: destroying the event leaves its page mapped
        return cls(context, NO_TIMING | INTERPROCESS, imported=note)

    def __attrs_post_init__(self) -> None:
        """A context's events share pages, and a slot outlives its event."""
        if self._imported is not None:
            self.note = self._imported
            return
        context, pages = self.context, self.context.event_notes
        if not pages or pages[-1].fields.slots_taken == EVENT_SLOTS:
            pages.append(Note.post(context.process, Subject.EVENT, context.device.gpu.index))
        self.note, self._page = pages[-1].take_slot(), len(pages) - 1

    @property
    def is_imported(self) -> bool:
        return self._imported is not None

    def handle_under(self, context: Context) -> bytes:
        """The driver takes the event's slot from the current context's pages, whoever owns it."""
        if self._page >= len(context.event_notes):
            raise in_place_of_crash("another context's event", Status.INVALID_HANDLE)
        if context is not self.context:
            context.process.host.notify("this handle names an event of the current context instead")
        return self.note.on_page(context.event_notes[self._page])

    def record_in(self, stream: Stream) -> None:
        """Unlike an ordinary event's, a record holds its stream up until the last one is done."""
        counters, earlier = self.note.counters(), self.records()
        counters.recorder = self.context.process.serial
        self._own_record = counters.recorded = counters.recorded + 1
        record = _Record(self.note, self._own_record, _gates_in(stream))
        counters.is_lost |= record.is_held()  # said now, since a process may end without a word
        self.record = stream.submit(record, earlier)

    def records(self) -> list[Work]:
        counters = self.note.counters()
        number, recorder = counters.recorded, counters.recorder
        if number == self._own_record:
            return Event.records(self)
        if self._is_complete(number, recorder):
            return []
        gate = Gate(
            lambda: self._is_complete(number, recorder), "an event that another process recorded"
        )
        # In a context of its own, so that synchronising the event's does not wait for it.
        return [submit_apart(Context(self.context.process, self.context.device), (), gate)]

    def poll(self) -> None:
        """Unlike a wait, asking must leave nothing queued for a synchronise to wait for."""
        counters = self.note.counters()
        if counters.recorded == self._own_record:
            Event.poll(self)
        else:
            self.context.process.let_others_work()
            require(self._is_complete(counters.recorded, counters.recorder), Status.NOT_READY)

    def _is_complete(self, number: int, recorder: int) -> bool:
        counters, ledger = self.note.counters(), self.context.process.machine.ledger
        if counters.completed >= number or not self.note.fields.exporter:
            return True
        # Work runs late here, so what a dead process left unhindered counts as done.
        return not (counters.is_lost or ledger.is_alive(recorder))
