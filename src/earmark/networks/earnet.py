"""EARNet: an AlexNet with BatchNorm, SimAM after each convolution, and AccDrop."""

from torch import Tensor, nn
from torch.nn import functional as F

from earmark.networks.accdrop import AccDrop, DropBlock
from earmark.networks.simam import SimAM

_HIDDEN = 4096


class EARNet(nn.Module):
    """Maps standardised images to logits or, with `num_classes=0`, to 4,096 features.

    `regulariser` is accdrop, dropblock, dropout or none. `size` is the images' height and width;
    it sizes the first linear layer, and other sizes are pooled to fit.
    """

    def __init__(
        self,
        num_classes: int = 100,
        *,
        simam: bool = True,
        e_lambda: float = 1e-4,
        regulariser: str = "accdrop",
        block_size: int = 7,
        keep_prob: float = 0.9,
        z: float = 40,
        size: tuple[int, int] = (224, 224),
    ) -> None:
        super().__init__()
        regularisers = {
            "accdrop": AccDrop(block_size, keep_prob, z),
            "dropblock": DropBlock(block_size, keep_prob),
            "dropout": nn.Dropout(1 - keep_prob),
            "none": nn.Identity(),
        }
        if regulariser not in regularisers:
            raise ValueError(f"regulariser must be one of {', '.join(regularisers)}")
        if min(size) < 63:
            raise ValueError("EARNet needs images of at least 63 pixels a side")

        def stage(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
            return nn.Sequential(
                nn.Conv2d(inputs, outputs, kernel, stride, min(kernel // 2, 2), bias=False),
                nn.BatchNorm2d(outputs),
                nn.ReLU(True),
                SimAM(e_lambda) if simam else nn.Identity(),
            )

        self.features = nn.Sequential(
            stage(3, 64, 11, 4),
            nn.MaxPool2d(3, 2),
            stage(64, 192, 5),
            nn.MaxPool2d(3, 2),
            stage(192, 384, 3),
            stage(384, 384, 3),
            stage(384, 256, 3),
        )
        self.grid = height, width = (size[0] - 31) // 32, (size[1] - 31) // 32  # 6 at 224
        self.regulariser = regularisers[regulariser]
        self.classifier = nn.Sequential(
            nn.Flatten(),
            nn.Linear(256 * height * width, _HIDDEN),
            nn.ReLU(True),
            nn.Linear(_HIDDEN, _HIDDEN),
            nn.ReLU(True),
            nn.Linear(_HIDDEN, num_classes) if num_classes else nn.Identity(),
        )

        for module in self.features.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight)

    def forward_features(self, images: Tensor) -> Tensor:
        features: Tensor = self.features(images)
        return features

    def forward_head(self, features: Tensor) -> Tensor:
        pooled = F.max_pool2d(features, 3, 2)
        if pooled.shape[2:] != self.grid:
            pooled = F.adaptive_avg_pool2d(pooled, self.grid)
        logits: Tensor = self.classifier(self.regulariser(pooled))
        return logits

    def forward(self, images: Tensor) -> Tensor:
        return self.forward_head(self.forward_features(images))
