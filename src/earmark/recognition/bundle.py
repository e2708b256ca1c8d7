"""The model file: a ZIP archive of ONNX graphs, their weights, a calibration and a card."""

import io
import json
import zipfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from earmark.errors import ModelError
from earmark.recognition.calibration import Calibration

SHIPPED = {name: Path(__file__).with_name(f"{name}.earmark") for name in ("bundled", "open")}
FORMAT = 2
MAX_BUNDLE_BYTES = 500_000_000  # a gallery keeps its model as one database value
MAX_TEXT_BYTES = 20_000_000  # of the manifest and the card: the fingerprints of a million photos
_MOST_BRACKETS = 1000


@dataclass(frozen=True)
class DetectorPart:
    """Format 1's way to find ears."""

    graph: bytes  # ONNX: uint8 (batch, size, size, 3) to (batch, cells, 5): a score and corners
    size: int
    threshold: float
    card: str


@dataclass(frozen=True)
class LocatorPart:
    graph: bytes  # ONNX: uint8 (1, height, width, 3) to (1, height / 8, width / 8, channels)
    weights: bytes  # safetensors, which the graph reads and training goes on from
    threshold: float
    crop_threshold: float  # for a photo that is said to be a crop of an ear
    card: str
    config: dict[str, Any]
    # The longer side of a quick first look at a photo, if it takes one. The model holds this, as it
    # moves frames slightly, and a gallery must go on making the same template from the same photo.
    glance: int = 0


@dataclass(frozen=True)
class GridPart:
    """How to match the grids of a describer, which is an embedder that also gives one."""

    rows: int
    columns: int
    vector_share: float  # of a score; the grids' likeness is the rest
    calibration: Calibration  # of that score
    clear_weight: float = 0  # a grid whose mean weight is less is flawed


@dataclass(frozen=True)
class Bundle:
    """`embedder` is an ONNX graph whose first output is unit float32 (batch, dimensions).

    It takes uint8 crops, as (batch, height, width, 3). With `grid`, it takes aligned grey views,
    as (batch, height, width), and also gives (batch, rows, columns, descriptor and weight).
    """

    embedder: bytes
    height: int
    width: int
    dimensions: int
    calibration: Calibration  # of the cosines of global vectors
    card: str
    config: dict[str, Any]  # the training run's
    trained_on: list[str]  # fingerprints of photos, so that an evaluation can leave them out
    validated_on: list[str]
    weights: bytes = b""  # the embedder's, as safetensors
    grid: GridPart | None = None
    locator: LocatorPart | None = None  # with no locator or detector, every photo is an ear crop
    detector: DetectorPart | None = None

    def pack(self) -> bytes:
        manifest: dict[str, Any] = {"format": FORMAT} | asdict(self)
        members = {
            "embedder.onnx": manifest.pop("embedder"),
            "embedder.safetensors": manifest.pop("weights"),
            "MODEL_CARD.md": manifest.pop("card").encode(),
        }
        if self.locator:
            members["locator.onnx"] = manifest["locator"].pop("graph")
            members["locator.safetensors"] = manifest["locator"].pop("weights")
        if self.detector:
            members["detector.onnx"] = manifest["detector"].pop("graph")
        members["manifest.json"] = json.dumps(manifest).encode()
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for name, member in members.items():
                # Undated, so equal models have equal hashes; uncompressed, so they load fast.
                archive.writestr(zipfile.ZipInfo(name), member)
        return content.getvalue()

    @classmethod
    def unpack(cls, content: bytes) -> Self:
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                return cls._read(archive)
        except ModelError:
            raise
        except Exception as error:  # zipfile alone has five ways to report damage
            raise ModelError(f"not an Earmark model, or a damaged one ({error})") from error

    @classmethod
    def _read(cls, archive: zipfile.ZipFile) -> Self:
        manifest = _manifest(archive)
        if (version := manifest.pop("format")) not in (1, FORMAT):
            raise ModelError(f"the model has format {version}; upgrade Earmark to use it")
        if version > 1:
            manifest["weights"] = archive.read("embedder.safetensors")
        if detector := manifest["detector"]:
            manifest["detector"] = DetectorPart(archive.read("detector.onnx"), **detector)
        if locator := manifest.get("locator"):
            files = map(archive.read, ("locator.onnx", "locator.safetensors"))
            manifest["locator"] = LocatorPart(next(files), next(files), **locator)
        if grid := manifest.get("grid"):
            manifest["grid"] = GridPart(calibration=Calibration(**grid.pop("calibration")), **grid)
        return cls(
            embedder=archive.read("embedder.onnx"),
            card=archive.read("MODEL_CARD.md").decode(),
            calibration=Calibration(**manifest.pop("calibration")),
            **manifest,
        )


def _manifest(archive: zipfile.ZipFile) -> Any:
    """Sizes are checked first, as a small archive can unpack to a huge one."""
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    if sum(sizes.values()) > MAX_BUNDLE_BYTES:
        raise ModelError(f"the model unpacks to over {MAX_BUNDLE_BYTES // 10**6} MB")
    if sizes.get("manifest.json", 0) + sizes.get("MODEL_CARD.md", 0) > MAX_TEXT_BYTES:
        raise ModelError(f"the model's manifest and card are over {MAX_TEXT_BYTES // 10**6} MB")
    text = archive.read("manifest.json")
    if text.count(b"[") + text.count(b"{") > _MOST_BRACKETS:
        raise ModelError("the model's manifest has too many parts")
    return json.loads(text)
