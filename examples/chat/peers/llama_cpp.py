"""Times 8-bit weights on two threads beside llama.cpp at Q8_0, and compares peak resident memory.

    micromamba install -c conda-forge "llama.cpp=*=cpu*" && pip install gguf safetensors torch
    python examples/chat/peers/llama_cpp.py FOLDER_OF_PROGRAMS MODEL_FOLDER

The two take turns, and llama.cpp's figure is that of the better of its two forms of attention.
conda-forge's ggml libraries use only SSE3. For a fair figure, put those of a native build in their place.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import gguf
from safetensors.torch import load_file

THREADS, PROMPT, TOKENS, CONTEXT, ROUNDS, REPEATS = 2, 256, 128, 512, 3, 3


def convert(folder: Path, path: str) -> None:
    """Writes a Llama with SmolLM's tokenizer as a GGUF file, at Q8_0."""
    config = json.loads((folder / "config.json").read_text())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokens = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)
    names, q8 = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"]), gguf.GGMLQuantizationType.Q8_0
    for name, tensor in load_file(folder / "model.safetensors").items():
        weights, own = tensor.float().numpy(), names.get_name(name, try_suffixes=[".weight"])
        if count := heads.get(name.split(".")[-2]):
            # llama.cpp rotates neighbouring elements, and not the halves of a head.
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        if weights.ndim == 1:
            writer.add_tensor(own, weights)
        else:
            writer.add_tensor(own, gguf.quantize(weights, q8), raw_dtype=q8)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def output(command: str) -> str:
    return subprocess.check_output(command.split(), text=True, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def peak_mib(command: str) -> float:
    """By GNU time, since a child of this process would start with its peak."""
    with tempfile.NamedTemporaryFile("r") as report:
        output(f"/usr/bin/time -o {report.name} -f %M {command}")
        return int(report.read()) / 1024


def main(programs: Path, folder: Path, file: str) -> None:
    os.environ["KERNLET_BACKEND"] = "soft"
    convert(folder, file)
    ours = f"{folder} --weights=q8 --threads={THREADS} --context={CONTEXT}"
    measure = f"{programs}/measure speed {ours} --prompt={PROMPT} --tokens={TOKENS} --repeats={REPEATS}"
    bench = f"llama-bench -m {file} -t {THREADS} -p {PROMPT} -n {TOKENS} -r {REPEATS} -o json"
    rates: dict[str, dict[str, list[float]]] = {"generating": {}, "reading": {}}
    for _ in range(ROUNDS):
        seconds = json.loads(output(measure))
        for work, tokens in [("generating", TOKENS), ("reading", PROMPT)]:
            rates[work].setdefault("ours", []).extend(tokens / time for time in seconds[work])
        for test in json.loads(output(f"{bench} -fa 0,1")):
            work = "generating" if test["n_gen"] else "reading"
            rates[work].setdefault(f"flash attention {test['flash_attn']}", []).extend(test["samples_ts"])
    for work, samples in rates.items():
        own, theirs = samples.pop("ours"), max(samples.values(), key=statistics.median)
        a, b = statistics.median(own), statistics.median(theirs)
        print(f"{work}: {a:.1f} tokens/s (worst {min(own):.1f}), llama.cpp {b:.1f} (worst {min(theirs):.1f}): {a / b:.2f}x")
    completion = f"llama-completion -m {file} -t {THREADS} -c {CONTEXT} -n {TOKENS} --temp 0 -st -p Rome?"
    for name, command in [
        ("chat", f"{programs}/chat {ours} --tokens={TOKENS} Rome?"),
        ("llama-completion", completion),
        ("measure", measure),
        ("llama-bench", bench),
    ]:
        print(f"peak resident memory of {name}: {peak_mib(command):.0f} MiB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(sys.argv[2]), f"{scratch}/q8.gguf")
