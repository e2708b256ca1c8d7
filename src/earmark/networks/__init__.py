"""Ear networks and their layers, as plain PyTorch modules. Needs the `train` extra."""

from earmark.extras import require_extra

require_extra("train", "torch", "timm")

from earmark.networks.accdrop import AccDrop, DropBlock  # noqa: E402
from earmark.networks.cfdcnet import CFDCNet  # noqa: E402
from earmark.networks.dynamic_conv import DynamicConv2d  # noqa: E402
from earmark.networks.earnet import EARNet  # noqa: E402
from earmark.networks.eca import ECA  # noqa: E402
from earmark.networks.embedder import Embedder  # noqa: E402
from earmark.networks.simam import SimAM  # noqa: E402

__all__ = ["ECA", "AccDrop", "CFDCNet", "DropBlock", "DynamicConv2d", "EARNet", "Embedder", "SimAM"]
