"""Further architectures for `torch_backend.py --models`, in the form of torch_models.py."""

import torch
import torchvision
import transformers
from torch import nn
from torch.nn import functional

from torch_models import IMAGES, TEXTS, images, text


def ids(batch: int, length: int) -> tuple[torch.Tensor, ...]:
    return text(batch, length)[:1]


class GPT2(transformers.GPT2LMHeadModel):
    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return super().forward(ids, attention_mask=mask).logits


def gpt2() -> nn.Module:
    config = transformers.GPT2Config(n_embd=384, n_layer=4, n_head=6, vocab_size=8000, use_cache=False)
    return GPT2(config)


def t5_encoder() -> nn.Module:
    config = transformers.T5Config(d_model=384, d_ff=1024, num_layers=4, num_heads=6, vocab_size=8000)
    return transformers.T5EncoderModel(config)


def encoder() -> nn.Module:
    layer = nn.TransformerEncoderLayer(256, 8, 1024, batch_first=True)
    return nn.Sequential(nn.Embedding(8000, 256), nn.TransformerEncoder(layer, 4))


def vit() -> nn.Module:
    model = torchvision.models.VisionTransformer(224, 16, 6, 3, 192, 768)
    nn.init.normal_(model.heads.head.weight)  # which starts as zeros
    return model


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(self.block, (3, 16, 32), (16, 32, 64)))
        self.up = nn.ModuleList(map(self.block, (96, 48), (32, 16)))

    @staticmethod
    def block(inputs: int, outputs: int) -> nn.Module:
        convs = [nn.Conv2d(count, outputs, 3, padding=1) for count in (inputs, outputs)]
        return nn.Sequential(
            *(each for conv in convs for each in (conv, nn.GroupNorm(4, outputs), nn.SiLU()))
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips = []
        for block in self.down:
            x = block(functional.max_pool2d(x, 2) if skips else x)
            skips.append(x)
        for block, skip in zip(self.up, skips[-2::-1], strict=True):
            x = block(torch.cat([skip, functional.interpolate(x, scale_factor=2, mode="bilinear")], 1))
        return x


MODELS = {
    "gpt2": (gpt2, text, TEXTS),
    "t5_encoder": (t5_encoder, text, TEXTS),
    "encoder": (encoder, ids, TEXTS),
    "vit": (vit, images, [(2, 224), (3, 224), (1, 224), (4, 224)]),
    "mobilenet_v3": (torchvision.models.mobilenet_v3_small, images, IMAGES),
    "unet": (UNet, images, IMAGES),
}
