"""Sources whose boxes are in the pixels of a registered sensor, and not yet in those of the reference."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from fusion_heads.errors import InputError

if TYPE_CHECKING:
    from fusion_heads.data.manifest_schema import Registration


def add_sensors(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--sensor",
        nargs=2,
        action="append",
        default=[],
        metavar=("SOURCE", "MODALITY"),
        help="this source's boxes are on the raw images of a registered modality; bring them onto the reference",
    )
    parser.add_argument("--rig", type=Path, metavar="MANIFEST", help="has that registration; default: the labels")


def registrations(args: Namespace, sources: list[Path]) -> dict[Path, "Registration"]:
    """The registration of each source that `--sensor` names."""
    if not args.sensor:
        if args.rig:
            raise InputError("--rig needs --sensor SOURCE MODALITY, which says whose boxes to move.")
        return {}
    from fusion_heads.data.manifest import load_manifest  # pydantic is slow to import

    path = args.rig or args.labels
    if path is None:
        raise InputError("--sensor needs a manifest of the prepared rig. Give it as --labels or as --rig.")
    manifest = load_manifest(path.parent, path.stem.removesuffix(".scenes"))
    known = {name: own["registration"] for name, own in manifest.modalities.items() if "registration" in own}
    for source, modality in args.sensor:
        if Path(source) not in sources:
            raise InputError(f"--sensor {source}: not one of the sources. Give its path as it is given there.")
        if modality not in known:
            fix = f"Use {' or '.join(known)}." if known else "Give its card one, and prepare it again."
            raise InputError(f"--sensor {source}: {path} has no registration for {modality!r}. {fix}")
    return {Path(source): known[modality] for source, modality in args.sensor}
