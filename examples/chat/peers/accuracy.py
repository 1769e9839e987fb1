"""Compares greedy replies and perplexity with those of the `transformers` library. Fails if floats differ.

    pip install transformers torch
    python examples/chat/peers/accuracy.py FOLDER_OF_PROGRAMS MODEL_FOLDER TEXT
"""

import json
import subprocess
import sys
from pathlib import Path

import torch
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer

PROMPTS = [
    "What is the capital of France?",
    "Write a Python function that reverses a string.",
    "Explain in a few sentences why the sky is blue.",
    "Traduis « bonjour, ça va ? » en anglais. 🙂",
    "Count on from here: " + ", ".join(map(str, range(1, 70))),
]
REPLY, TEXT = 64, 1024


def main(programs: Path, folder: str, text: str) -> None:
    def ours(program: str, *arguments: str) -> str:
        return subprocess.check_output([programs / program, *arguments], encoding="utf-8")

    tokenizer = AutoTokenizer.from_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    for prompt in PROMPTS:
        messages = [{"role": "user", "content": prompt}]
        inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt", return_dict=True)
        tokens = model.generate(**inputs, do_sample=False, max_new_tokens=REPLY)[0, inputs["input_ids"].shape[1] :]
        expected = tokenizer.decode(tokens, skip_special_tokens=True) + "\n"
        for cache in [["--exact-cache"], []]:
            if (found := ours("chat", folder, prompt, f"--tokens={REPLY}", *cache)) != expected:
                sys.exit(f"{prompt!r} {cache} gave {found!r}, not {expected!r}")
        print(f"{len(tokens)} equal tokens after {prompt[:50]!r}")

    # The library builds a tokenizer of its own from the file, and that one splits a few runs of spaces differently.
    tokens = torch.tensor([Tokenizer.from_file(f"{folder}/tokenizer.json").encode(Path(text).read_text()).ids[:TEXT]])
    with torch.no_grad():
        theirs = model(tokens, labels=tokens).loss.exp().item()
    print(f"perplexity of {tokens.shape[1]} tokens: {theirs:.3f} in transformers")
    for weights in ["bf16", "q8", "q4"]:
        result = json.loads(ours("measure", "perplexity", folder, text, f"--weights={weights}", f"--tokens={TEXT}"))
        print(f"{result['perplexity']:.3f} with {weights} weights")
        if weights == "bf16" and not abs(result["perplexity"] / theirs - 1) < 1e-3:
            sys.exit("the perplexities in floats differ")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
