"""More architectures than the zoo's, at small sizes, each exported with fixed sizes and with free ones."""

import fnmatch
import pickle
import zlib

import torch

import harness
import programs
from zoo import Picked, enliven, later, picture, tokens, transformer, vision_model

FOLDER = harness.BUILD / "architectures"
# The batch of the export, and of each feed.
BATCHES = {"fixed": (1, 1, 1), "free": (2, 1, 3)}


def timm_model(name, **options):
    import timm

    return timm.create_model(name, **options)


# These give the inputs of one sample. A `step` of 1 asks for other sizes than a step of 0, where the model has any.


def images(step):
    return (picture(128 + 32 * step, 160),)


def squares(size):
    return lambda step: (picture(size, size),)


def ids(step):
    return (tokens(40 + 9 * step),)


def masked_ids(step):
    length = 40 + 9 * step
    return tokens(length), (torch.arange(length) < torch.randint(20, 40, ())).long()[None]


TIMM = (
    "resnet18 seresnext26d_32x4d res2net50_26w_4s mobilenetv3_small_100 mobilenetv4_conv_small efficientnet_lite0 "
    "efficientnetv2_rw_t mixnet_s rexnet_100 repvgg_a0 hgnetv2_b0 convnextv2_atto poolformer_s12 fastvit_t8 "
    "edgenext_xx_small pvt_v2_b0 xcit_nano_12_p16_224 efficientvit_b0"
)
SQUARE = "deit_tiny_patch16_224 levit_128s tiny_vit_5m_224 gmlp_ti16_224 maxvit_pico_rw_256"
LAYERS = {"num_hidden_layers": 2, "hidden_size": 256, "num_attention_heads": 4, "intermediate_size": 768}
TEXT = LAYERS | {"vocab_size": 2000}
encoder = lambda kind, **more: (
    later(transformer, kind, "input_ids attention_mask", "last_hidden_state", **TEXT, **more),
    masked_ids,
)
decoder = lambda kind, **more: (later(transformer, kind, "input_ids", "logits", **TEXT, **more), ids)

MODELS = {name: (later(timm_model, name), images) for name in TIMM.split()}
MODELS |= {name: (later(timm_model, name), squares(256 if "256" in name else 224)) for name in SQUARE.split()}
MODELS |= {
    "squeezenet": (later(vision_model, "squeezenet1_1"), images),
    "shufflenet_v2": (later(vision_model, "shufflenet_v2_x0_5"), images),
    "lraspp": (
        lambda: Picked(vision_model("lraspp_mobilenet_v3_large", weights_backbone=None), "input", "out"),
        images,
    ),
    "segformer": (later(transformer, "SegformerForSemanticSegmentation", "pixel_values", "logits"), images),
    "bert": encoder("BertModel"),
    "electra": encoder("ElectraModel"),
    "mpnet": encoder("MPNetModel"),
    "qwen3": decoder("Qwen3ForCausalLM", num_key_value_heads=2, head_dim=64),
    "gpt_neox": decoder("GPTNeoXForCausalLM"),
    "hubert": (
        later(transformer, "HubertModel", "input_values", "last_hidden_state", **LAYERS, conv_dim=[128] * 7),
        lambda step: (torch.randn(1, 16000 + 3200 * step),),
    ),
}


def names(pattern="*"):
    """`resnet18.fixed`, `resnet18.free` and so on. `pattern` may be several, with commas between them."""
    every = [f"{model}.{sizes}" for model in MODELS for sizes in BATCHES]
    return [name for name in every if any(fnmatch.fnmatch(name, part) for part in pattern.split(","))]


def make(name):
    torch.manual_seed(zlib.crc32(name.encode()))
    model, _, sizes = name.partition(".")
    constructor, sample = MODELS[model]

    def inputs(k):
        samples = [sample(int(sizes == "free" and k == 2)) for _ in range(BATCHES[sizes][k])]
        return tuple(torch.cat(parts) for parts in zip(*samples))

    program = enliven(constructor(), inputs)
    if sizes == "free":
        free = tuple([torch.export.Dim.AUTO] * x.dim() for x in inputs(0))
        program.dynamic = (free,) if isinstance(program.model, Picked) else free
    return program


def build(name):
    """The archive's path, and (inputs, outputs) for each feed. Both are kept in the build folder."""
    path = FOLDER / f"{name}.pt2"
    kept = FOLDER / f"{name}.pickle"
    if not kept.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(pickle.dumps(programs.save(make(name), path)))
    return path, pickle.loads(kept.read_bytes())
