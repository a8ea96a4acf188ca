"""Trains the demo's model, and writes `digits.pt2` and `seven.npy` beside this script.

The data is the UCI "Optical Recognition of Handwritten Digits" set by E. Alpaydin and C. Kaynak (CC BY 4.0), as
scikit-learn ships it. `seven.npy` is one of its images, scaled to 0..1.
"""

from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import nn

HERE = Path(__file__).resolve().parent
HELD_OUT = 300


class Digits(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            *(nn.Conv2d(1, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(16, 32, 3, padding=1, bias=False), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2)),
        )
        self.classifier = nn.Linear(32 * 2 * 2, 10)

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return torch.softmax(self.classifier(self.features(image).flatten(1)), 1)


def train(images: torch.Tensor, labels: torch.Tensor) -> Digits:
    model = Digits()
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(15):
        for batch in torch.randperm(len(images)).split(64):
            optimizer.zero_grad()
            nn.functional.nll_loss(model(images[batch]).log(), labels[batch]).backward()
            optimizer.step()
    return model.eval()


def main() -> None:
    torch.manual_seed(0)
    digits = load_digits()
    images, labels = torch.tensor(digits.images, dtype=torch.float32)[:, None] / 16, torch.tensor(digits.target)
    model = train(images[HELD_OUT:], labels[HELD_OUT:])
    print(f"held-out accuracy {(model(images[:HELD_OUT]).argmax(1) == labels[:HELD_OUT]).float().mean():.3f}")
    program = torch.export.export(model, (images[7:8].clone(),))
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It holds the paths of the machine that ran this.
    torch.export.save(program, HERE / "digits.pt2")
    np.save(HERE / "seven.npy", images[7:8].numpy())


if __name__ == "__main__":
    main()
