"""What a manifest holds: COCO JSON, with a file for each modality of each frame. pydantic checks it on loading."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, FiniteFloat, NonNegativeInt, PositiveInt, with_config
from typing_extensions import NotRequired, TypedDict

from fusion_heads.data.io.headers import Dtype

ImageId = int | str
PixelBox = Annotated[list[NonNegativeInt], Field(min_length=4, max_length=4)]  # x1, y1, x2, y2
_Row = Annotated[list[FiniteFloat], Field(min_length=3, max_length=3)]
_SizeKey = Annotated[str, Field(pattern=r"^\d+x\d+$")]


class Registration(TypedDict):
    """How a sensor's files are brought onto the reference, which is the first modality."""

    frame: Annotated[list[PositiveInt], Field(min_length=2, max_length=2)]  # the reference's width and height
    # The WxH of the sensor's files, the commonest first -> the matrix from their pixels to the reference's.
    matrices: Annotated[dict[_SizeKey, Annotated[list[_Row], Field(min_length=3, max_length=3)]], Field(min_length=1)]


class PixelFormat(TypedDict):
    """How the files of one modality are read. These are arguments of `read_image`."""

    channels: PositiveInt
    dtype: Dtype
    bands: NotRequired[list[NonNegativeInt]]  # of the file, from 0; by default all of them
    as_stored: NotRequired[bool]  # whether the orientation and the no-data value that a file declares are ignored
    registration: NotRequired[Registration]


class Moments(TypedDict):
    """Of each channel, in the order of a decoded image."""

    mean: list[FiniteFloat]
    std: list[FiniteFloat]


class SceneInfo(TypedDict):
    labels: str  # the file beside the manifest that labels the whole scenes
    tiled: bool  # False if each scene was resized whole


class TilingInfo(TypedDict):
    size: PositiveInt
    overlap: NonNegativeInt | None


class Info(TypedDict):
    format: str
    version: int
    dataset: str
    split: NotRequired[str]
    root: str  # the source folder: absolute, or relative to the manifest's folder
    absolute_root: NotRequired[str]  # where the source was when it was prepared
    modalities: Annotated[dict[str, PixelFormat], Field(min_length=1)]
    options: NotRequired[dict[str, str]]
    dropped: NotRequired[list[str]]  # a line for each label that was left out
    statistics: NotRequired[dict[str, Moments]]
    generated: NotRequired[str]  # the folder beside the manifest that holds tiles and packed masks
    other_layers: NotRequired[list[str]]  # the masks that are no class
    scenes: NotRequired[SceneInfo]
    tiling: NotRequired[TilingInfo]


class Category(TypedDict):
    id: int
    name: str


class Image(TypedDict):
    id: ImageId
    name: str
    file_name: str
    height: PositiveInt
    width: PositiveInt
    files: dict[str, str | None]  # modality -> path; None where an optional modality is missing
    bytes: dict[str, int]  # modality -> the size of its file when it was prepared
    tags: list[str]
    video_id: NotRequired[ImageId]
    windows: NotRequired[dict[str, PixelBox]]  # from release 0.2: modality -> the part of its file that is used
    corrected: NotRequired[list[str]]  # the modalities whose file declares an orientation or a no-data value
    scene: NotRequired[str]  # the name of the scene that the frame was cut from
    part: NotRequired[PixelBox]  # where the frame lies in that scene
    digest: NotRequired[str]  # which the first releases wrote, and nothing reads


class Annotation(TypedDict):
    id: int
    image_id: ImageId
    category_id: int
    bbox: Annotated[list[FiniteFloat], Field(min_length=4, max_length=4)]  # x, y, w, h
    area: FiniteFloat
    iscrowd: Literal[0, 1]
    occlusion: NotRequired[int]
    segmentation: NotRequired[list[list[FiniteFloat]]]  # COCO's polygons, which may reach out of the frame


@with_config(ConfigDict(extra="forbid"))
class Coco(TypedDict):
    info: Info
    categories: Annotated[list[Category], Field(min_length=1)]
    images: list[Image]
    annotations: list[Annotation]
