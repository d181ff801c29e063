"""Pascal VOC XML, with the boxes of its dialects: KAIST's, DroneVehicle's, roLabelImg's and CVAT's."""

import codecs
import math
from pathlib import Path
from xml.etree import ElementTree

from fusion_heads.data.io.annotations.label import (
    Label,
    LabelledFrame,
    check_size,
    numbers,
    outline_bounds,
    turned_bounds,
)
from fusion_heads.errors import InputError

CVAT_ADVICE = "One XML file for all frames, as CVAT writes it, is not read. Export the labels as COCO or Pascal VOC."


class _NoDoctype(ElementTree.TreeBuilder):
    def doctype(self, *declaration: str) -> None:
        raise ElementTree.ParseError("a DOCTYPE can pull in other text, so none is accepted")


def read_boxes(path: Path, frame: LabelledFrame) -> list[Label]:
    """Coordinates are taken as they are written. A `difficult` object is an ignore region."""
    root = _parse(path)
    if root.tag != "annotation":
        advice = CVAT_ADVICE if root.tag == "annotations" else "Export the labels as VOC."
        raise InputError(f"{path}: holds <{root.tag}>, not the <annotation> of Pascal VOC. {advice}")
    size = [root.findtext(f"size/{side}", "").strip() for side in ("width", "height")]
    check_size(str(path), size, frame.height, frame.width)
    return [_label(f"{path}: object {number}", entry) for number, entry in enumerate(root.iter("object"), 1)]


def _parse(path: Path) -> ElementTree.Element:
    """The root element. Every tag is in lower case, with no namespace."""
    text = path.read_bytes().removeprefix(codecs.BOM_UTF8).lstrip()
    try:
        root = ElementTree.fromstring(text, ElementTree.XMLParser(target=_NoDoctype()))
    except ElementTree.ParseError as error:
        raise InputError(f"{path}: broken XML ({error}). Correct it, and save it as UTF-8.") from None
    except (ValueError, LookupError):
        raise InputError(
            f"{path}: this VOC file declares an encoding that is not read, such as GB2312. Save it as UTF-8, "
            'with encoding="UTF-8" in its first line.'
        ) from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    return root


def _label(where: str, entry: ElementTree.Element) -> Label:
    difficult = entry.findtext("difficult", "").strip().lower() in ("1", "1.0", "true", "yes")
    [occlusion] = numbers(where, [entry.findtext("occlusion", "").strip() or 0], "a number as <occlusion>")
    return Label(where, entry.findtext("name", ""), _box(where, entry), difficult, int(occlusion))


def _box(where: str, entry: ElementTree.Element) -> tuple[float, ...]:
    # `find` is several times slower with a path than with one tag, and a dataset can have 100,000 files.
    upright = entry.find("bndbox")
    if upright is None:
        if (turned := entry.find("robndbox")) is not None:
            x, y, w, h, radians = _values(where, turned, "cx", "cy", "w", "h", "angle")
            return turned_bounds((x - w / 2, y - h / 2, x + w / 2, y + h / 2), radians)
        for tag in ("polygon", "point"):  # a point has no area, so it is dropped and reported
            if (outline := entry.find(tag)) is not None:
                return _outline(where, outline)
        raise InputError(f"{where}: expected a <bndbox> or a <polygon>. Correct or remove it.")
    if upright.find("w") is not None:
        x, y, w, h = _values(where, upright, "x", "y", "w", "h")
        return x, y, x + w, y + h
    box = tuple(_values(where, upright, "xmin", "ymin", "xmax", "ymax"))
    for attribute in entry.iter("attribute"):
        if attribute.findtext("name") == "rotation":
            [degrees] = _values(where, attribute, "value")
            box = turned_bounds(box, math.radians(degrees))
    return box


def _values(where: str, element: ElementTree.Element, *tags: str) -> list[float]:
    texts = [element.findtext(tag) for tag in tags]
    return numbers(where, texts, f"a <{element.tag}> with numbers for {', '.join(tags)}")


def _outline(where: str, outline: ElementTree.Element) -> tuple[float, ...]:
    """Its points are <x1><y1><x2>..., or <pt><x><y></pt>..."""
    expected = f"a <{outline.tag}> with numbers for x1, y1, x2, y2 and so on"
    xs = [element.text for element in outline.iter() if element.tag.startswith("x")]
    ys = [element.text for element in outline.iter() if element.tag.startswith("y")]
    points = [value for point in zip(xs, ys, strict=False) for value in point]
    return outline_bounds(numbers(where, points, expected, count=max(2, len(xs) + len(ys))))
