"""Ear networks and their layers, as plain PyTorch modules. Needs the `train` extra."""

from earmark.extras import require_extra

require_extra("train", "torch", "timm")

from earmark.networks.embedder import Embedder  # noqa: E402

__all__ = ["Embedder"]
