"""A tiny Transformers decoder with a static cache: the real case of a model with state."""

import torch
import transformers
from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

import programs

CACHE_LENGTH, VOCABULARY = 8, 50


def build():
    """A fresh model with an empty cache. It takes `input_ids` and `cache_position`."""
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=24,
        intermediate_size=20,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.3,
    )
    llama = programs.randomize(transformers.LlamaForCausalLM(config))
    cache = {"batch_size": 1, "max_cache_len": CACHE_LENGTH}
    llama.generation_config = transformers.GenerationConfig(
        use_cache=True, cache_implementation="static", cache_config=cache
    )
    return TorchExportableModuleWithStaticCache(llama)


def keywords(token, position):
    return {"input_ids": torch.tensor([[token]]), "cache_position": torch.tensor([position])}


def save(path):
    """Exports to `path`, and returns (inputs, outputs) for each step of a greedy decoding in eager PyTorch."""
    with torch.no_grad():
        torch.export.save(torch.export.export(build(), (), keywords(1, 0)), path)
        model, token, steps = build(), 3, []
        for position in range(CACHE_LENGTH - 2):
            given = keywords(token, position)
            inputs, logits = programs.leaves(given), model(**given)
            steps.append((inputs, programs.leaves(logits)))
            token = int(logits.argmax())
    return steps
