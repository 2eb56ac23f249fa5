"""The models that benchmarks run. To add one, add an entry to `NETWORKS`."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Network = tuple[nn.Module, tuple[Tensor, ...]]  # a module and its example inputs


class AddChain(nn.Module):
    """So little work per operator that a tracer's own cost shows."""

    def forward(self, x: Tensor) -> Tensor:
        total = x
        for _ in range(1000):
            total = total + x
        return total


class Residual(nn.Module):
    def __init__(self, width: int, norm: nn.Module) -> None:
        super().__init__()
        self.norm = norm
        self.up = nn.Linear(width, 2 * width)
        self.down = nn.Linear(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.down(self.up(self.norm(x)).relu())


class Logits(nn.Module):
    """A causal language model reduced to tokens in, logits out."""

    def __init__(self, name: str) -> None:
        from transformers import AutoModelForCausalLM  # slow to import, and seldom needed

        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.model(input_ids=tokens, use_cache=False).logits


class HiddenStates(nn.Module):
    """A Hugging Face encoder reduced to tensors in, one tensor out."""

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.encoder(*inputs).last_hidden_state


def small_transformer() -> Network:
    layer = nn.TransformerEncoderLayer(d_model=32, nhead=4, dim_feedforward=64, batch_first=True)
    tagger = nn.Sequential(
        nn.Embedding(100, 32),
        nn.LayerNorm(32),
        nn.TransformerEncoder(layer, 2, norm=nn.LayerNorm(32), enable_nested_tensor=False),
        nn.Linear(32, 32),
        nn.GELU(),
        nn.Linear(32, 10),
        nn.LogSoftmax(dim=-1),
    )
    return tagger, (torch.randint(100, (2, 8)),)


def residual_stack(blocks: int, norm: Callable[[int], nn.Module]) -> Network:
    """XNNPACK takes no layer norm, so each of those ends a delegate call."""
    return nn.Sequential(*(Residual(16, norm(16)) for _ in range(blocks))), (torch.randn(4, 16),)


def feed_forward(width: int) -> Network:
    blocks = (Residual(width, nn.Identity()) for _ in range(4))
    return nn.Sequential(*blocks), (torch.randn(4, width),)


def smollm2() -> Network:
    return Logits("HuggingFaceTB/SmolLM2-135M-Instruct"), (torch.randint(1000, (1, 8)),)


def distilgpt2() -> Network:
    return Logits("distilbert/distilgpt2"), (torch.randint(1000, (1, 32)),)


def image_classifier(name: str) -> Network:
    import timm

    return timm.create_model(name, pretrained=True), (torch.randn(1, 3, 224, 224),)


def mobilenet_v2() -> Network:
    """Its weights are random, so its norms are calibrated, or the logits would all be zero."""
    import torchvision

    model = torchvision.models.mobilenet_v2()
    for norm in model.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.momentum = None
    with torch.no_grad():
        model(torch.randn(4, 3, 224, 224))
    return model, (torch.randn(1, 3, 224, 224),)


def vit_tiny() -> Network:
    import timm

    return timm.create_model("vit_tiny_patch16_224"), (torch.randn(1, 3, 224, 224),)


def minilm() -> Network:
    from transformers import AutoModel

    encoder = AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    tokens = torch.randint(1000, (1, 128))
    return HiddenStates(encoder), (tokens, torch.ones_like(tokens))


def whisper_encoder() -> Network:
    from transformers import AutoModel

    encoder = AutoModel.from_pretrained("openai/whisper-tiny").encoder
    return HiddenStates(encoder), (torch.randn(1, 80, 3000),)


NETWORKS: dict[str, Callable[[], Network]] = {
    "add_chain": lambda: (AddChain(), (torch.ones(4),)),
    "small_transformer": small_transformer,
    "normed_stack_10": lambda: residual_stack(10, nn.LayerNorm),
    "normed_stack_100": lambda: residual_stack(100, nn.LayerNorm),
    "plain_stack_20": lambda: residual_stack(20, lambda _: nn.Sigmoid()),
    "plain_stack_200": lambda: residual_stack(200, lambda _: nn.Sigmoid()),
    "resnet18": lambda: image_classifier("resnet18.a1_in1k"),
    "resnet50": lambda: image_classifier("resnet50.a1_in1k"),
    "mobilenet_v2": mobilenet_v2,
    "mobilenet_v2_trained": lambda: image_classifier("mobilenetv2_100.ra_in1k"),
    "minilm_l6": minilm,
    "distilgpt2": distilgpt2,
    "whisper_tiny_encoder": whisper_encoder,
    "smollm2_135m": smollm2,
    "vit_tiny": vit_tiny,
    "vit_tiny_trained": lambda: image_classifier("vit_tiny_patch16_224.augreg_in21k_ft_in1k"),
}
