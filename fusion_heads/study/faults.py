"""What a robustness sweep tries."""

from typing import Any

from fusion_heads.errors import InputError
from fusion_heads.maps.misalignment import CONDITIONS, SENSOR_FAULTS, Misalignment

Fault = tuple[str, str]  # a modality, and what is wrong with it


def faults_of(modalities: list[str], maps_from_masks: bool) -> list[Fault]:
    kinds = {"maps": tuple(CONDITIONS)} if maps_from_masks else {}
    return [(name, fault) for name in modalities for fault in kinds.get(name, SENSOR_FAULTS)]


def check_maps(maps: dict[str, Any]) -> None:
    """The `maps` of a row that takes masks and trains nothing."""
    for key in maps:
        if key not in ("shift", "fault"):
            raise InputError(f"maps: unknown key {key!r}. Use shift or fault.")
    Misalignment(**maps)


def misalignment_with(maps: dict[str, Any], fault: Fault | None) -> Misalignment:
    condition = CONDITIONS[fault[1]] if fault and fault[0] == "maps" else {}
    return Misalignment(**(maps | condition))
