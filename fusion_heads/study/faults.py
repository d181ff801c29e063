"""What a robustness sweep tries."""

from fusion_heads.maps.misalignment import CONDITIONS, SENSOR_FAULTS

Fault = tuple[str, str]  # a modality, and what is wrong with it


def faults_of(modalities: list[str], maps_from_masks: bool) -> list[Fault]:
    kinds = {"maps": tuple(CONDITIONS)} if maps_from_masks else {}
    return [(name, fault) for name in modalities for fault in kinds.get(name, SENSOR_FAULTS)]
