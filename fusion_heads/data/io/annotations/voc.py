"""Pascal VOC XML, and KAIST's form of it, whose boxes are x, y, w and h."""

import codecs
from pathlib import Path
from xml.etree import ElementTree

from fusion_heads.data.io.annotations.label import Label, check_size, numbers
from fusion_heads.errors import InputError


class _NoDoctype(ElementTree.TreeBuilder):
    def doctype(self, *declaration: str) -> None:
        raise ValueError("a DOCTYPE can pull in other text, so none is accepted")


def read_voc(path: Path, height: int, width: int) -> list[Label]:
    """Coordinates are taken as they are written. A `difficult` object is an ignore region."""
    try:
        text = path.read_bytes().removeprefix(codecs.BOM_UTF8).lstrip()
        root = ElementTree.fromstring(text, ElementTree.XMLParser(target=_NoDoctype()))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path}: broken XML ({error}). Correct or replace the file.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise InputError(f"{path}: holds <{root.tag}>, not the <annotation> of Pascal VOC. Export the labels as VOC.")
    check_size(str(path), [root.findtext(f"size/{side}", "").strip() for side in ("width", "height")], height, width)
    return [_label(f"{path}: object {number}", entry) for number, entry in enumerate(root.iter("object"), 1)]


def _label(where: str, entry: ElementTree.Element) -> Label:
    sides = {side.tag: side.text for box in entry.findall("bndbox") for side in box}
    keys = ("x", "y", "w", "h") if "w" in sides else ("xmin", "ymin", "xmax", "ymax")
    box = numbers(where, [sides.get(key) for key in keys], f"a <bndbox> with numbers for {', '.join(keys)}")
    if "w" in sides:
        box[2:] = box[0] + box[2], box[1] + box[3]
    difficult = entry.findtext("difficult", "").strip().lower() in ("1", "true")
    [occlusion] = numbers(where, [entry.findtext("occlusion", "").strip() or 0], "a number as <occlusion>")
    return Label(where, entry.findtext("name", ""), tuple(box), difficult, int(occlusion))
