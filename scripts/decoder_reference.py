"""Write tiny random checkpoints of each family, as safetensors and GGUF, with transformers' logits for them.

pip install transformers torch gguf
python scripts/decoder_reference.py harness/local/tests/data
"""

import json
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import gguf
import torch
from transformers import AutoConfig, AutoModelForCausalLM

TOKENS = [(5 * position * position + 3) % 32 for position in range(40)]
SIZES = {
    "vocab_size": 32,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "max_position_embeddings": 128,
}
# An original context this short puts some frequencies on each side of Llama 3's blend, and one within it.
LLAMA_3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
FAMILIES: dict[str, dict[str, object]] = {
    "llama": {"rope_parameters": LLAMA_3_ROPE, "tie_word_embeddings": False},
    "qwen2": {"tie_word_embeddings": True},
    "qwen3": {"head_dim": 32, "tie_word_embeddings": True},
    # The fourth layer has no positions.
    "smollm3": {"num_hidden_layers": 5, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2},
}


def write_gguf(path: Path, family: str, model: Any) -> None:
    config = model.config
    head_size, theta = model.model.layers[0].self_attn.head_dim, config.rope_parameters["rope_theta"]
    file = gguf.GGUFWriter(path, family)
    file.add_block_count(config.num_hidden_layers)
    file.add_context_length(config.max_position_embeddings)
    file.add_embedding_length(config.hidden_size)
    file.add_feed_forward_length(config.intermediate_size)
    file.add_head_count(config.num_attention_heads)
    file.add_head_count_kv(config.num_key_value_heads)
    file.add_key_length(head_size)
    file.add_rope_freq_base(theta)
    file.add_layer_norm_rms_eps(config.rms_norm_eps)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[family.upper()], config.num_hidden_layers)
    for name, weight in model.named_parameters():
        if family in ("llama", "smollm3") and ("q_proj" in name or "k_proj" in name):
            weight = weight.unflatten(0, (-1, 2, head_size // 2)).transpose(1, 2).flatten(0, 2)
        stored = weight.half() if weight.ndim == 2 else weight
        file.add_tensor(names.get_name(name, try_suffixes=(".weight", ".bias")), stored.numpy())
    if family == "llama":
        plain = theta ** (-torch.arange(0, head_size, 2) / head_size)
        file.add_tensor("rope_freqs.weight", (plain / model.model.rotary_emb.inv_freq).numpy())
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()


def main(root: Path) -> None:
    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    for family, settings in FAMILIES.items():
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(family, **SIZES | settings)).eval()
        # Norms and biases too, which start as ones and zeros. Each value is exact in f16, as it is stored.
        for name, weight in model.named_parameters():
            weight.copy_((0.25 * torch.randn_like(weight) + ("norm" in name)).half())
        logits = model(torch.tensor([TOKENS])).logits[0, -4:]

        folder = root / family
        folder.mkdir(parents=True, exist_ok=True)
        write_gguf(folder / "model.gguf", family, model)
        model.half().save_pretrained(folder)
        (folder / "generation_config.json").unlink(missing_ok=True)
        source = f"transformers {version('transformers')}"
        reference = {"source": source, "tokens": TOKENS, "last_logits": logits.double().round(decimals=6).tolist()}
        (folder / "reference.json").write_text(json.dumps(reference) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
