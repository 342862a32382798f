"""Networks as people write them with MindSpore's `nn`, `ops` and `mint`."""

import mindspore as ms
from mindspore import Tensor, mint, nn, ops


def conv_norm(
    inputs: int, outputs: int, kernel: int, stride: int = 1, group: int = 1
) -> list[nn.Cell]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, group=group), nn.BatchNorm2d(outputs)]


class BasicBlock(nn.Cell):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.body = nn.SequentialCell(
            [*conv_norm(inputs, outputs, 3, stride), nn.ReLU(), *conv_norm(outputs, outputs, 3)]
        )
        self.shortcut = (
            nn.SequentialCell(conv_norm(inputs, outputs, 1, stride))
            if stride != 1
            else nn.Identity()
        )

    def construct(self, x: Tensor) -> Tensor:
        return ops.relu(self.body(x) + self.shortcut(x))


class ResNet18(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        layers = [*conv_norm(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, pad_mode="same")]
        for inputs, outputs, stride in [(64, 64, 1), (64, 128, 2), (128, 256, 2), (256, 512, 2)]:
            layers += [BasicBlock(inputs, outputs, stride), BasicBlock(outputs, outputs, 1)]
        self.features = nn.SequentialCell(layers)
        self.classifier = nn.Dense(512, 1000)

    def construct(self, x: Tensor) -> Tensor:
        return self.classifier(self.features(x).mean((2, 3)))


class InvertedResidual(nn.Cell):
    def __init__(self, inputs: int, outputs: int, stride: int, expansion: int) -> None:
        super().__init__()
        hidden = inputs * expansion
        layers = [*conv_norm(inputs, hidden, 1), nn.ReLU6()] if expansion != 1 else []
        layers += [*conv_norm(hidden, hidden, 3, stride, hidden), nn.ReLU6()]
        self.body = nn.SequentialCell([*layers, *conv_norm(hidden, outputs, 1)])
        self.residual = stride == 1 and inputs == outputs

    def construct(self, x: Tensor) -> Tensor:
        return x + self.body(x) if self.residual else self.body(x)


class MobileNetV2(nn.Cell):
    # Expansion, channels, blocks, first stride.
    STAGES = (
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    )

    def __init__(self) -> None:
        super().__init__()
        layers = [*conv_norm(3, 32, 3, 2), nn.ReLU6()]
        inputs = 32
        for expansion, outputs, blocks, stride in self.STAGES:
            for block in range(blocks):
                layers.append(InvertedResidual(inputs, outputs, 1 if block else stride, expansion))
                inputs = outputs
        self.features = nn.SequentialCell([*layers, *conv_norm(inputs, 1280, 1), nn.ReLU6()])
        self.classifier = nn.SequentialCell([nn.Flatten(), nn.Dropout(p=0.2), nn.Dense(1280, 1000)])

    def construct(self, x: Tensor) -> Tensor:
        return self.classifier(ops.mean(self.features(x), (2, 3), keep_dims=True))


class UNet(nn.Cell):
    """Goes up once by a transposed convolution and once by interpolation."""

    def __init__(self) -> None:
        super().__init__()
        self.down1, self.down2 = self.stage(3, 8), self.stage(8, 16)
        self.bottom = self.stage(16, 32)
        self.pool = nn.MaxPool2d(2, 2)
        self.transposed = nn.Conv2dTranspose(32, 16, 2, stride=2, has_bias=True)
        self.up2, self.up1 = self.stage(32, 16), self.stage(24, 8)
        self.head = nn.Conv2d(8, 2, 1, has_bias=True)

    @staticmethod
    def stage(inputs: int, outputs: int) -> nn.Cell:
        convolution = nn.Conv2d(inputs, outputs, 3, pad_mode="pad", padding=1)
        return nn.SequentialCell([convolution, nn.BatchNorm2d(outputs), nn.ReLU()])

    def construct(self, x: Tensor) -> Tensor:
        first = self.down1(x)
        second = self.down2(self.pool(first))
        y = self.transposed(self.bottom(self.pool(second)))
        y = self.up2(ops.cat((y, second), 1))
        y = ops.interpolate(y, size=first.shape[2:], mode="nearest")
        return ops.sigmoid(self.head(self.up1(ops.cat((y, first), 1))))


class Transformer(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(50, 32), nn.Embedding(16, 32)
        layer = nn.TransformerEncoderLayer(32, 4, 64, 0.0, "gelu", batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2)
        self.head = nn.Dense(32, 5)

    def construct(self, ids: Tensor) -> Tensor:
        x = self.tokens(ids) + self.positions(ops.arange(ids.shape[1], dtype=ms.int32))
        return self.head(self.encoder(x)[:, 0])


class MintLayer(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.project, self.merge = mint.nn.Linear(32, 96), mint.nn.Linear(32, 32)
        self.widen, self.narrow = mint.nn.Linear(32, 64), mint.nn.Linear(64, 32)

    @staticmethod
    def normalize(x: Tensor) -> Tensor:
        centered = mint.sub(x, mint.mean(x, -1, True))
        return mint.mul(centered, mint.rsqrt(mint.mean(mint.square(centered), -1, True) + 1e-5))

    def construct(self, x: Tensor) -> Tensor:
        batch, length, _ = x.shape
        heads = mint.permute(mint.reshape(self.project(x), (batch, length, 12, 8)), (0, 2, 1, 3))
        query, key, value = heads[:, :4], heads[:, 4:8], heads[:, 8:]
        scores = mint.div(mint.matmul(query, mint.permute(key, (0, 1, 3, 2))), 8**0.5)
        mixed = mint.permute(mint.matmul(mint.softmax(scores, -1), value), (0, 2, 1, 3))
        x = self.normalize(mint.add(x, self.merge(mint.reshape(mixed, (batch, length, 32)))))
        return self.normalize(mint.add(x, self.narrow(mint.nn.functional.relu(self.widen(x)))))


class MintTransformer(nn.Cell):
    """The encoder again, from those `mint` functions that MindSpore runs on a CPU."""

    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(50, 32)
        self.encoder = nn.SequentialCell([MintLayer(), MintLayer()])

    def construct(self, ids: Tensor) -> Tensor:
        return mint.sum(mint.tanh(self.encoder(self.tokens(ids))), 1)


class BidirectionalLstm(nn.Cell):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(6, 8, num_layers=2, batch_first=True, bidirectional=True)
        self.head = nn.Dense(16, 3)

    def construct(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        outputs, (hidden, cell) = self.lstm(x)
        return self.head(outputs[:, -1]), hidden, cell


def perceptron(dtype: ms.Type = ms.float32) -> nn.Cell:
    return nn.SequentialCell([nn.Dense(4, 5, dtype=dtype), nn.Tanh(), nn.Dense(5, 3, dtype=dtype)])


def small_convnet() -> nn.Cell:
    return nn.SequentialCell(
        [
            *conv_norm(1, 4, 3),
            nn.ReLU(),
            nn.MaxPool2d(2, 2),
            nn.Conv2d(4, 4, 3, stride=2, has_bias=True),
            nn.ReLU6(),
            nn.AvgPool2d(2, 2),
            nn.Flatten(),
            nn.Dense(4, 3),
        ]
    )
