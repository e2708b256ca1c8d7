"""The model file: a ZIP archive of ONNX graphs and all that is needed to use them."""

import io
import json
import zipfile
from dataclasses import asdict, dataclass
from typing import Any, Self

from earmark.errors import ModelError
from earmark.recognition.calibration import Calibration

FORMAT = 1
MAX_BUNDLE_BYTES = 500_000_000  # a gallery keeps its model as one database value


@dataclass(frozen=True)
class DetectorPart:
    graph: bytes  # ONNX: uint8 (batch, size, size, 3) to (batch, cells, 5): a score and corners
    size: int
    threshold: float
    card: str


@dataclass(frozen=True)
class Bundle:
    embedder: bytes  # ONNX: uint8 (batch, height, width, 3) to unit float32 (batch, dimensions)
    height: int
    width: int
    dimensions: int
    calibration: Calibration
    card: str
    config: dict[str, Any]  # the training run's
    trained_on: list[str]  # fingerprints of photos, so that an evaluation can leave them out
    validated_on: list[str]
    detector: DetectorPart | None = None  # without one, every photo is taken as an ear crop

    def pack(self) -> bytes:
        manifest: dict[str, Any] = {"format": FORMAT} | asdict(self)
        members = {
            "embedder.onnx": manifest.pop("embedder"),
            "MODEL_CARD.md": manifest.pop("card").encode(),
        }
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
                if sum(member.file_size for member in archive.infolist()) > MAX_BUNDLE_BYTES:
                    raise ModelError(f"the model unpacks to over {MAX_BUNDLE_BYTES // 10**6} MB")
                manifest = json.loads(archive.read("manifest.json"))
                if (version := manifest.pop("format")) != FORMAT:
                    raise ModelError(f"the model has format {version}; upgrade Earmark to use it")
                if detector := manifest["detector"]:
                    manifest["detector"] = DetectorPart(archive.read("detector.onnx"), **detector)
                return cls(
                    embedder=archive.read("embedder.onnx"),
                    card=archive.read("MODEL_CARD.md").decode(),
                    calibration=Calibration(**manifest.pop("calibration")),
                    **manifest,
                )
        except ModelError:
            raise
        except Exception as error:  # zipfile alone has five ways to report damage
            raise ModelError(f"not an Earmark model, or a damaged one ({error})") from error
