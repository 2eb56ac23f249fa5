"""Vision models of toy size compile to programs that give PyTorch's results on both runtimes."""

import pytest
import timm
import torch
import transformers
from compile_check import check
from torch import nn
from torch.export import Dim
from torchvision import models


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.SiLU())
        self.bottom = nn.Sequential(
            nn.MaxPool2d(2), nn.Conv2d(4, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(inplace=True)
        )
        self.up = nn.ConvTranspose2d(8, 4, 2, stride=2)
        self.head = nn.Conv2d(16, 2, 1)

    def forward(self, x):
        skip = self.down(x)
        low = self.bottom(skip)
        smooth = nn.functional.interpolate(low, skip.shape[2:], mode="bilinear")
        return self.head(torch.cat([skip, self.up(low), smooth], 1))


class Logits(nn.Module):
    def __init__(self, kind, config):
        super().__init__()
        self.model = kind(config)

    def forward(self, pixels):
        return self.model(pixels).logits


def mobilenet_v3():
    block = models.mobilenetv3.InvertedResidualConfig
    blocks = [block(8, 3, 16, 8, True, "RE", 1, 1, 1), block(8, 5, 24, 16, True, "HS", 2, 1, 1)]
    return models.MobileNetV3(blocks, 16, num_classes=5)


def efficientnet():
    kinds = models.efficientnet
    blocks = [kinds.FusedMBConvConfig(1, 3, 1, 8, 8, 1), kinds.MBConvConfig(2, 3, 2, 8, 16, 2)]
    return models.EfficientNet(blocks, 0.2, num_classes=5)


MODELS = {
    "resnet": lambda: timm.create_model("test_resnet"),
    "mobilenet_v3": mobilenet_v3,
    "efficientnet": efficientnet,
    "same_padding": lambda: timm.create_model("test_efficientnet_gn", pad_type="same"),
    "nfnet": lambda: timm.create_model("test_nfnet"),
    "shufflenet": lambda: models.ShuffleNetV2([2, 1, 1], [8, 8, 16, 16, 16], num_classes=5),
    "swin": lambda: models.SwinTransformer([4, 4], 8, [2, 1], [2, 2], [3, 3], num_classes=5),
    "timm_vit": lambda: timm.create_model("test_vit", img_size=32, depth=1),
    "vit": lambda: Logits(
        transformers.ViTForImageClassification,
        transformers.ViTConfig(
            hidden_size=16,
            num_hidden_layers=1,
            num_attention_heads=2,
            intermediate_size=32,
            image_size=32,
            patch_size=8,
        ),
    ),
    "convnext": lambda: Logits(
        transformers.ConvNextForImageClassification,
        transformers.ConvNextConfig(num_stages=2, hidden_sizes=[8, 16], depths=[1, 1]),
    ),
}


def with_lively_weights(model):
    """Fresh models have zeros and tiny scales, which would hide whole branches."""
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(torch.randn_like(parameter), alpha=0.05)
    return model.eval()


@pytest.mark.parametrize("name", MODELS)
def test_classifier(name):
    check(with_lively_weights(MODELS[name]()), torch.randn(2, 3, 32, 32))


def test_unet_of_dynamic_size():
    sizes = {2: 2 * Dim("rows", min=2, max=12), 3: 2 * Dim("columns", min=2, max=12)}
    check(
        with_lively_weights(UNet()),
        torch.randn(1, 3, 8, 12),
        dynamic_shapes=(sizes,),
        more_inputs=[(torch.randn(1, 3, 24, 6),)],
    )
