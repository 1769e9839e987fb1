"""Times generating on an NVIDIA GPU beside PyTorch as a CUDA graph, with random f16 weights of SmolLM2-135M's shape.

    python examples/chat/peers/cuda_graph.py FOLDER_OF_PROGRAMS

PyTorch gets joined matrices and a cache no longer than the text. On both sides the host waits for each token.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor

WIDTH, INNER, LAYERS, HEADS, KEY_HEADS, HEAD, VOCABULARY, TOKENS, REPEATS = 576, 1536, 30, 9, 3, 64, 49152, 128, 9
CONFIG = {
    "model_type": "llama",
    "hidden_size": WIDTH,
    "intermediate_size": INNER,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KEY_HEADS,
    "vocab_size": VOCABULARY,
    "rms_norm_eps": 1e-5,
    "rope_theta": 1e5,
    "max_position_embeddings": 8192,
    "tie_word_embeddings": True,
}
SHAPES = {
    "input_layernorm": [WIDTH],
    "self_attn.q_proj": [WIDTH, WIDTH],
    "self_attn.k_proj": [KEY_HEADS * HEAD, WIDTH],
    "self_attn.v_proj": [KEY_HEADS * HEAD, WIDTH],
    "self_attn.o_proj": [WIDTH, WIDTH],
    "post_attention_layernorm": [WIDTH],
    "mlp.gate_proj": [INNER, WIDTH],
    "mlp.up_proj": [INNER, WIDTH],
    "mlp.down_proj": [WIDTH, INNER],
}


def random_weights() -> dict[str, Tensor]:
    shapes = {f"layers.{n}.{name}": shape for n in range(LAYERS) for name, shape in SHAPES.items()}
    shapes |= {"embed_tokens": [VOCABULARY, WIDTH], "norm": [WIDTH]}
    return {f"model.{name}.weight": (torch.randn(shape) * 0.02 + (len(shape) == 1)).half() for name, shape in shapes.items()}


def stepper(weights: dict[str, Tensor], token: Tensor, position: Tensor) -> Callable[[], None]:
    """A function that replaces the token by the likeliest next one, and moves the position on."""
    table, last_gain = weights["model.embed_tokens.weight"].cuda(), weights["model.norm.weight"].cuda()
    layers = []
    for n in range(LAYERS):
        first, q, k, v, out, second, gate, up, down = (weights[f"model.layers.{n}.{name}.weight"].cuda() for name in SHAPES)
        caches = [torch.zeros(1, KEY_HEADS, TOKENS, HEAD).half().cuda() for _ in "kv"]
        layers.append((first, torch.cat([q, k, v]), out, second, torch.cat([gate, up]), down, caches))
    places = torch.arange(TOKENS).cuda()
    angles = places[:, None] * 1e5 ** (torch.arange(0, HEAD, 2).cuda() / -HEAD)
    cosines, sines = angles.cos().repeat(1, 2).half(), torch.cat([-angles.sin(), angles.sin()], 1).half()

    def step() -> None:
        x, cosine, sine = table[token], cosines[position], sines[position]
        mask = torch.where(places <= position, 0, -torch.inf).half().view(1, 1, 1, -1)
        for first, qkv, out, second, gate_up, down, (keys, values) in layers:
            heads = F.linear(F.rms_norm(x, [WIDTH], first, 1e-5), qkv).view(-1, HEAD)
            turned = torch.addcmul(heads[:-KEY_HEADS] * cosine, heads[:-KEY_HEADS].roll(HEAD // 2, 1), sine)
            keys.index_copy_(2, position, turned[None, HEADS:, None])
            values.index_copy_(2, position, heads[None, -KEY_HEADS:, None])
            mixed = F.scaled_dot_product_attention(turned[:HEADS].view(1, KEY_HEADS, -1, HEAD), keys, values, mask)
            x = torch.addmm(x, mixed.reshape(1, WIDTH), out.T)
            gate, up = F.linear(F.rms_norm(x, [WIDTH], second, 1e-5), gate_up).chunk(2, 1)
            x = torch.addmm(x, F.silu(gate) * up, down.T)
        token.copy_(F.linear(F.rms_norm(x, [WIDTH], last_gain, 1e-5), table).argmax(1))
        position.add_(1)

    return step


def seconds_in_pytorch(weights: dict[str, Tensor], prepare: Callable[..., Callable[[], None]]) -> list[float]:
    token, position = torch.ones(1, dtype=torch.long).cuda(), torch.zeros(1, dtype=torch.long).cuda()
    step, graph, seconds = prepare(stepper(weights, token, position)), torch.cuda.CUDAGraph(), []
    for _ in range(3):
        step()
    with torch.cuda.graph(graph):
        step()
    for _ in range(REPEATS + 1):
        position.zero_()
        start = time.perf_counter()
        for _ in range(TOKENS):
            graph.replay()
            token.item()
        seconds.append(time.perf_counter() - start)
    return seconds[1:]


def report(name: str, seconds: list[float]) -> None:
    print(f"{name}: {TOKENS / statistics.median(seconds):.0f} tokens/s (worst {TOKENS / max(seconds):.0f})", flush=True)


def main(programs: Path, folder: Path) -> None:
    weights = random_weights()
    save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps(CONFIG))
    for backend in ["vulkan", "gles"]:
        command = [f"{programs}/measure", "speed", str(folder), f"--tokens={TOKENS}", f"--repeats={REPEATS}"]
        result = json.loads(subprocess.check_output(command, env=os.environ | {"KERNLET_BACKEND": backend}))
        report(f"{backend} on {result['device']}", result["generating"])
        print(f"  and reads 256 tokens in {statistics.median(result['reading']) * 1e3:.1f} ms")
    report("PyTorch as a CUDA graph", seconds_in_pytorch(weights, lambda step: step))
    report("the same, through torch.compile", seconds_in_pytorch(weights, torch.compile))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, torch.no_grad():
        main(Path(sys.argv[1]), Path(scratch))
