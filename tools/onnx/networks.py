"""Networks in PyTorch, of the kinds that people export, for check_gradients.py."""

import torch
from torch import Tensor, nn


def convolution(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
    norm = nn.BatchNorm2d(outputs)
    # The exporter would store equal statistics once, under one of their names.
    for tensor in norm.state_dict().values():
        if tensor.is_floating_point():
            tensor += torch.rand(outputs) / 4
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), norm)


class Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.path = nn.Sequential(
            convolution(inputs, outputs, 3, stride), nn.ReLU(), convolution(outputs, outputs, 3, 1)
        )
        self.shortcut = nn.Identity() if stride == 1 else convolution(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.path(x) + self.shortcut(x))


def resnet18() -> nn.Module:
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    return nn.Sequential(
        convolution(3, 64, 7, 2),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        *map(Residual, widths, widths[1:]),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(512, 1000),
    )


def layer_norm(width: int) -> nn.Module:
    norm = nn.LayerNorm(width)
    for tensor in norm.state_dict().values():
        tensor += torch.rand(width) / 4
    return norm


class EncoderLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)
        self.feed = nn.Sequential(nn.Linear(width, 96), nn.GELU(), nn.Linear(96, width))
        self.first_norm, self.second_norm = layer_norm(width), layer_norm(width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        heads = self.project(x).view(x.size(0), x.size(1), 12, -1).transpose(1, 2)
        query, key, value = heads.chunk(3, 1)
        scores = query @ key.transpose(2, 3) / 4 + (1 - mask[:, None, None]) * -1e4
        mixed = (scores.softmax(-1) @ value).transpose(1, 2).flatten(2)
        x = self.first_norm(x + self.merge(mixed))
        return self.second_norm(x + self.feed(x))


class Encoder(nn.Module):
    """As BERT is, with `offsets` added to the embeddings so that an input has a gradient."""

    def __init__(self) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(100, 64), nn.Embedding(40, 64)
        self.layers = nn.ModuleList(EncoderLayer(64) for _ in range(3))
        self.pool = nn.Linear(64, 64)

    def forward(self, ids: Tensor, mask: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
        x = self.words(ids) + self.places.weight[: ids.size(1)] + offsets
        for layer in self.layers:
            x = layer(x, mask.to(x.dtype))
        return x, self.pool(x[:, 0]).tanh()


class Loops(nn.Module):
    """A branch in a counted loop that lists its states, and then a loop that the data ends."""

    def __init__(self) -> None:
        super().__init__()
        self.cell = nn.Linear(8, 6)
        self.memory = nn.Linear(6, 6)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        h = torch.zeros(x.size(0), 6, dtype=x.dtype)
        states = []
        for t in range(x.size(1)):
            drive = self.cell(x[:, t]) + self.memory(h)
            h = drive.sin() if bool(drive.mean() > 0) else h + drive.sigmoid()
            states.append(h)
        while bool(h.abs().sum() > 0.5):
            h = h.tanh() * 0.7
        return h, torch.stack(states, 1)


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(8, 6, 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(12, 5, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.gru(self.lstm(x)[0])[0]
