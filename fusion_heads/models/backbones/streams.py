"""A stream is the modalities that one backbone takes."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

State = dict[str, Tensor]


@dataclass(frozen=True)
class Stream:
    modalities: tuple[str, ...]
    repeat: int = 0  # how many earlier streams take the same modalities

    @property
    def key(self) -> str:
        """Its name among a model's parameters, so that bare weights say what each stream was trained on."""
        return "+".join(self.modalities) + "'" * self.repeat

    def shared_with(self, other: "Stream") -> int:
        """How many modalities both take."""
        return len(set(self.modalities) & set(other.modalities))


RGB_STREAM = Stream(("rgb",))


def numbered_streams(streams: Sequence[Sequence[str]]) -> list[Stream]:
    """A config's `model.streams`."""
    earlier: Counter[tuple[str, ...]] = Counter()
    numbered = []
    for modalities in map(tuple, streams):
        numbered.append(Stream(modalities, earlier[modalities]))
        earlier[modalities] += 1
    return numbered


def weights_by_stream(state: State) -> dict[Stream, State]:
    """The streams in the saved state of a `FusionBackbone`. That of a stock backbone is one RGB stream."""
    weights: dict[Stream, State] = {}
    for name, value in state.items():
        if match := re.fullmatch(r"streams\.([^.']+)('*)\.(.+)", name):
            modalities, primes, inner_name = match.groups()
            stream = Stream(tuple(modalities.split("+")), len(primes))
            weights.setdefault(stream, {})[inner_name] = value
        elif not name.startswith("merges."):
            weights.setdefault(RGB_STREAM, {})[name] = value
    return weights
