"""Convolutions, pools, norms, padding, resampling and attention."""

import torch
from torch import nn, randn
from torch.nn import functional as F

from . import Program, program, randomize

FREE = torch.export.Dim.DYNAMIC


class Each(nn.Module):
    """Gives the same inputs to every layer."""

    def __init__(self, *layers):
        super().__init__()
        self.layers = nn.ModuleList(layers)
        randomize(self)

    def forward(self, x):
        return [layer(x) for layer in self.layers]


@program
def convolutions():
    model = Each(
        nn.Conv2d(4, 6, (4, 3), padding="same", dilation=(1, 2), groups=2),
        nn.Conv2d(4, 3, 3, (2, 1), (1, 2), padding_mode="circular"),
        nn.ConvTranspose2d(4, 6, (3, 5), (2, 3), (1, 2), (1, 2), groups=2),
        nn.ConvTranspose2d(4, 2, 3, 1, (1, 3), 2, dilation=3),  # The output padding is more than the stride.
        nn.Sequential(nn.Flatten(0, 2), nn.Conv1d(28, 5, 3, 2, bias=False)),  # No batch.
        nn.Sequential(nn.Unflatten(1, (2, 2)), nn.Conv3d(2, 3, (2, 3, 1), padding=(1, 0, 1))),
        nn.Sequential(nn.Unfold((2, 3), (2, 1), 1, (1, 2)), nn.Fold((7, 9), (2, 3), (2, 1), 1, (1, 2))),
    )
    return Program(model, lambda k: [randn(1, 4, 7, 9)])


@program
def products():
    def function(x, y, w):
        return (
            torch.addmm(w[:, 0, 0], x[0], y[0, :, :2], beta=0.5, alpha=2),
            torch.baddbmm(x[..., :1] * torch.nan, x, y, beta=0),
            torch.einsum("...Ij,...jk", x, y[:1]),
            torch.einsum("bij,bjk,oik->o", x, y, w),
            torch.tensordot(x, y, ([0, 2], [0, 1])),
            F.bilinear(x[..., 0], y[:, 0], w, w[:, 1, 1]),
            torch.kron(x[0], y[1]),
            torch.linalg.cross(x, w[..., :4], dim=1),
            F.cosine_similarity(x, x[:1] + 1, -1),
            torch.cdist(x, y.mT, 1.5),
        )

    return Program(function, lambda k: [randn(2, 3, 4), randn(2, 4, 5), randn(2, 3, 5)])


@program
def pools():
    model = Each(
        nn.AvgPool2d(3, 3, 1, ceil_mode=True),  # A last window that would begin in the padding is dropped.
        nn.AvgPool2d(3, 2, 1, ceil_mode=True),
        nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False),
        nn.AvgPool2d(3, 2, (1, 0), ceil_mode=True, divisor_override=5),
        nn.MaxPool2d((3, 2), 2, 1, (1, 2), ceil_mode=True),
        nn.LPPool2d(2, 3, 2),
        nn.AdaptiveAvgPool2d((3, 4)),
        nn.AdaptiveAvgPool2d((12, None)),
        nn.AdaptiveMaxPool2d((5, 3)),
        nn.AvgPool3d(2),
    )
    return Program(model, lambda k: [randn(1, 3, 8, 11)])


@program
def pools_with_indices():
    def function(x, samples):
        top, where = F.max_pool2d(x, 2, return_indices=True)
        return (
            where,
            F.max_unpool2d(top, where, 2, output_size=(7, 10)),
            F.adaptive_max_pool2d(x, (3, 4), return_indices=True),
            F.fractional_max_pool2d(x, (2, 3), (4, 5), return_indices=True, _random_samples=samples),
        )

    return Program(function, lambda k: [randn(2, 3, 7, 10), torch.rand(2, 3, 2)])


@program
def norms():
    model = Each(
        nn.BatchNorm2d(6, eps=0.1),
        nn.BatchNorm2d(6, track_running_stats=False),
        nn.InstanceNorm2d(6, affine=True),
        nn.InstanceNorm2d(6, track_running_stats=True),
        nn.GroupNorm(2, 6, eps=0.1),
        nn.LayerNorm((5, 7), bias=False),
        nn.LayerNorm(7, elementwise_affine=False),
        nn.RMSNorm(7),
        nn.LocalResponseNorm(4, alpha=2),
        nn.utils.parametrizations.weight_norm(nn.Linear(7, 3)),
        nn.Softmax(1),
        nn.LogSoftmax(-2),
    )
    return Program(model, lambda k: [randn(1, 6, 5, 7)])


@program
def padding_and_shuffles():
    def function(x):
        return (
            [F.pad(x, (2, -1, -3, 1), mode) for mode in ("constant", "reflect", "replicate", "circular")],
            F.pad(x, (0, 0, 1, 0, 0, 2), value=1.5),
            F.pixel_shuffle(x, 2),
            F.pixel_unshuffle(x, 2),
            F.channel_shuffle(x, 2),
        )

    return Program(function, lambda k: [randn(1, 8, 6, 10)])


def interpolations(x):
    return (
        [F.interpolate(x, scale_factor=(1.7, 0.6), mode=mode) for mode in ("nearest", "nearest-exact", "bilinear")],
        [F.interpolate(x, (5, 22), mode=mode) for mode in ("nearest", "nearest-exact", "bilinear", "bicubic")],
        F.interpolate(x, scale_factor=1.5, mode="bilinear"),
        F.interpolate(x, scale_factor=1.05, mode="bilinear"),  # An axis that keeps its size is not resampled.
        F.interpolate(x, (1, 9), mode="bilinear", align_corners=True),
        F.interpolate(x, (4, 6), mode="bicubic", antialias=True),
        F.interpolate(x, scale_factor=0.4, mode="bilinear", antialias=True),
        F.adaptive_avg_pool2d(x, (3, 4)),
    )


@program
def interpolation():
    return Program(interpolations, lambda k: [randn(1, 2, 13, 26)])


@program
def interpolation_of_any_size():
    sizes = ((24, 30), (13, 26), (41, 17))
    return Program(interpolations, lambda k: [randn(1, 2, *sizes[k])], dynamic=[{2: FREE, 3: FREE}])


@program
def interpolation_of_bytes():
    def function(x):
        return [F.interpolate(x, (6, 19), mode=m, antialias=a) for m in ("bilinear", "bicubic") for a in (False, True)]

    return Program(function, lambda k: [torch.randint(256, (1, 3, 14, 11), dtype=torch.uint8)])


@program
def attention():
    def function(q, k, v, bias):
        attend = F.scaled_dot_product_attention
        closed = torch.arange(5)[:, None] == 1  # A query that may see nothing gives zeros.
        return (
            attend(q, k, v, is_causal=True, scale=0.3, enable_gqa=True),
            attend(q, k, v, (bias > 0) & ~closed, enable_gqa=True),
            attend(q[:, :2], k, v, bias.masked_fill(closed, -torch.inf)),
            attend(q[0], k[0, :1], v[0, :1], bias[:1]),
            attend(q[0, 0], k[0, 0], v[0, 0]),
        )

    return Program(function, lambda k: [randn(1, 4, 5, 8), randn(1, 2, 7, 8), randn(1, 2, 7, 6), randn(5, 7)])


@program
def recurrence():
    model = Each(
        nn.LSTM(4, 3, 2, batch_first=True, bidirectional=True),
        nn.GRU(4, 6, batch_first=True),  # The reset gate scales the hidden product, with its bias.
        nn.RNN(4, 3, nonlinearity="relu", bias=False, batch_first=True, bidirectional=True),
        *(nn.Sequential(nn.Flatten(0, 1), cell(4, 3)) for cell in (nn.LSTMCell, nn.GRUCell, nn.RNNCell)),
    )
    return Program(model, lambda k: [randn(1, 5, 4)])


@program
def recurrence_with_projection():
    return Program(nn.LSTM(4, 6, 2, bidirectional=True, proj_size=3), lambda k: [randn(5, 2, 4)])


@program
def embedding_bags():
    def function(table, ids, weights):
        offsets = torch.tensor([0, 3, 3, 7])
        return (
            [F.embedding_bag(ids, table, offsets, mode=mode, padding_idx=2) for mode in ("sum", "mean", "max")],
            F.embedding_bag(ids, table, offsets, mode="sum", per_sample_weights=weights),
            F.embedding_bag(ids.view(2, 5), table),
            F.one_hot(ids, 7),
        )

    return Program(function, lambda k: [randn(6, 3), torch.randint(6, (10,)), randn(10)])


@program
def losses():
    def function(x, y, labels):
        weight = y[0].abs()
        return (
            F.cross_entropy(x, labels, weight, ignore_index=1, label_smoothing=0.2),
            F.cross_entropy(x, y.softmax(1), reduction="none"),
            F.binary_cross_entropy_with_logits(x * 40, y.sigmoid(), pos_weight=weight),
            F.kl_div(x.log_softmax(1), y.softmax(1), reduction="batchmean"),
            F.smooth_l1_loss(x, y, beta=0.7, reduction="none"),
            F.multi_margin_loss(x, labels, 2, weight=weight),
            F.triplet_margin_loss(x, y, x * y, swap=True, reduction="sum"),
        )

    return Program(function, lambda k: [randn(9, 4), randn(9, 4), torch.randint(4, (9,))])


@program
def regions():
    from torchvision import ops

    def function(x, boxes):
        return (
            ops.roi_align(x, boxes, (2, 3), 0.5, aligned=True),
            ops.roi_pool(x, boxes, (2, 3), 0.5),
            ops.ps_roi_align(x, boxes, (2, 3), 0.5, 2),
            ops.ps_roi_pool(x, boxes, (2, 3), 0.5),
        )

    def inputs(k):
        corner = torch.rand(5, 2) * 14 - 1
        return randn(2, 12, 9, 11), torch.cat([torch.randint(2, (5, 1)), corner, corner + 3 + torch.rand(5, 2) * 14], 1)

    return Program(function, inputs)


@program
def quantization_grids():
    import torch.ao.quantization.fx._decomposed  # noqa: F401

    ops = torch.ops.quantized_decomposed
    scales, zeros = torch.tensor([0.25, 0.125, 0.0625]), torch.tensor([3, -2, 0])

    def function(x):
        narrow, channels = (0.03125, 5, 0, 63, torch.uint8), (scales, zeros, 1, -8, 7, torch.int8)
        dynamic = (*ops.choose_qparams.tensor(x, -128, 127, 1e-7, torch.int8), -128, 127, torch.int8)
        return (
            ops.dequantize_per_tensor(ops.quantize_per_tensor(x, *narrow), *narrow),
            ops.dequantize_per_channel(ops.quantize_per_channel(x, *channels), *channels),
            ops.dequantize_per_tensor.tensor(ops.quantize_per_tensor.tensor(x, *dynamic), *dynamic),
            torch.fake_quantize_per_tensor_affine(x, 0.125, 2, -16, 15),
        )

    return Program(function, lambda k: [randn(1, 3, 4, 5)])


@program
def experts():
    import transformers.integrations.moe  # noqa: F401

    def inputs(k):
        return randn(9, 4), randn(3, 4, 5), torch.tensor([[2, 5, 9], [4, 4, 9], [0, 3, 7]][k], dtype=torch.int32)

    return Program(lambda *x: torch.ops.transformers.grouped_mm_fallback(*x), inputs)


@program
def fused_encoder_layer():
    def function(x, padding, qkv, out, up, down, gain, shift):
        attention = (8, 2, qkv, qkv[:, 0], out, out[0])
        rest = (1e-5, gain, shift, shift, gain, up, up[:, 0], down, down[:, 0])
        return (
            [torch._transformer_encoder_layer_fwd(x, *attention, v, v, *rest, padding, 1) for v in (False, True)],
            torch._native_multi_head_attention(x, x, x, *attention, padding, mask_type=1),
        )

    def inputs(k):
        weights = [randn(shape) / 3 for shape in ((24, 8), (8, 8), (12, 8), (8, 12), 8, 8)]
        return randn(2, 5, 8), torch.arange(5) > torch.tensor([[k], [3]]), *weights

    return Program(function, inputs)
