"""The cards of a machine, and the MIG instances that they may be divided into."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence

from attrs import frozen

from cudasim._model.profile import Profile

_BUS_STEP = 0x10
_UUID_DIGITS = 32
_UUID_PREFIXES = ("GPU-", "MIG-")


@frozen(eq=False)
class Gpu:
    """A whole card, or one instance of a divided one."""

    index: int
    """Among the machine's cards, or for an instance among all the machine's instances."""
    profile: Profile
    uuid: bytes
    pci_location: tuple[int, int, int]
    """Domain, bus and device."""
    card: Gpu | None = None
    """For an instance, the card that it is part of."""

    @property
    def uuid_text(self) -> str:
        """As nvidia-smi prints it, and CUDA_VISIBLE_DEVICES takes it."""
        digits = self.uuid.hex()
        parts = (digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:])
        return "-".join(("MIG" if self.card else "GPU", *parts))

    def can_reach(self, other: Gpu) -> bool:
        """Whether the two can be peers."""
        return self is not other and not (self.card or other.card)

    def can_use(self, other: Gpu) -> bool:
        """Whether it can be given access to the other's memory."""
        return self is other or self.can_reach(other)


def make_cards(profile: Profile, count: int) -> list[Gpu]:
    domain, bus, device = (
        profile.attributes[f"PCI_{part}_ID"] for part in ("DOMAIN", "BUS", "DEVICE")
    )
    return [
        Gpu(n, profile, _uuid(f"{profile.name} {n}"), (domain, (bus + n * _BUS_STEP) % 256, device))
        for n in range(count)
    ]


def divide(cards: Sequence[Gpu]) -> list[Gpu]:
    """The devices that CUDA sees."""
    parts = [(card, profile) for card in cards for profile in card.profile.mig_instances]
    return [
        Gpu(n, profile, _uuid(f"{card.uuid_text} {n}"), card.pci_location, card)
        for n, (card, profile) in enumerate(parts)
    ] or list(cards)


def _uuid(seed: str) -> bytes:
    return hashlib.sha256(seed.encode()).digest()[:16]


def select(gpus: Sequence[Gpu], visible: str | None) -> list[Gpu]:
    """What CUDA_VISIBLE_DEVICES names, up to its first entry that names nothing."""
    if visible is None:
        return list(gpus)
    entries = [entry.strip() for entry in visible.split(",")]
    # The first entry decides whether the list is of numbers or of UUIDs.
    find = _by_uuid if entries[0].startswith(_UUID_PREFIXES) else _by_number
    chosen = []
    for entry in entries:
        gpu = find(gpus, entry)
        if gpu is None:
            break
        chosen.append(gpu)
    return chosen


def _by_number(gpus: Sequence[Gpu], entry: str) -> Gpu | None:
    number = re.match(r"\+?([0-9]{1,9})(?![0-9])", entry)
    return gpus[int(number[1])] if number and int(number[1]) < len(gpus) else None


def _by_uuid(gpus: Sequence[Gpu], entry: str) -> Gpu | None:
    """Either prefix will do, a unique start is enough, and dashes or a tail do not count."""
    digits = "".join(entry.lower().split("-")[1:])[:_UUID_DIGITS]
    if not (digits and entry.startswith(_UUID_PREFIXES)):
        return None
    # A divided card stands for its first instance.
    known = {gpu.card: gpu for gpu in reversed(gpus) if gpu.card} | {gpu: gpu for gpu in gpus}
    found = [gpu for it, gpu in known.items() if it.uuid.hex().startswith(digits)]
    return found[0] if len(found) == 1 else None
