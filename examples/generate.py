"""Writes text with distilgpt2 and its key-value cache. One compilation serves the prompt and each step.

Needs tgjit and: pip install huggingface_hub 'tokenizers>=1'
Export the model once, then give its path:

    python tools/yardstick/export_published.py . distilgpt2
    python examples/generate.py distilgpt2.onnx "The lighthouse keeper" --tokens 60
"""

import argparse
import sys
import time
from collections.abc import Iterator

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

import tgjit

LAYERS, HEADS, HEAD_WIDTH, LONGEST = 6, 12, 64, 1024
END_OF_TEXT = 50256
CACHE = [f"past.{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]


def sample(logits: NDArray[np.float32], top: int, rng: np.random.Generator) -> int:
    """Draws one of the likeliest tokens."""
    best = np.argsort(logits)[-top:]
    weights = np.exp(logits[best].astype(float) - logits[best[-1]])
    return int(rng.choice(best, p=weights / weights.sum()))


def generate(session: tgjit.Session, prompt: list[int], count: int, top: int, seed: int) -> Iterator[int]:
    """The first call has many tokens and an empty cache; each later one has one token and a longer cache."""
    rng = np.random.default_rng(seed)
    cache = [np.zeros((1, HEADS, 0, HEAD_WIDTH), np.float32)] * len(CACHE)
    fresh, past = prompt, 0
    for _ in range(min(count, LONGEST - len(prompt) + 1)):
        total = past + len(fresh)
        feeds = {
            "input_ids": np.array([fresh], np.int64),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(past, total, dtype=np.int64)[None],
        }
        logits, *cache = session.run(None, feeds | dict(zip(CACHE, cache, strict=True)))
        token = sample(logits[0, -1], top, rng)
        if token == END_OF_TEXT:
            return
        yield token
        fresh, past = [token], total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("prompt", nargs="?", default="The lighthouse keeper opened the door and")
    parser.add_argument("--tokens", type=int, default=60, help="how many to write at most")
    parser.add_argument("--top", type=int, default=40, help="how many to draw from; 1 always takes the best")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    tokenizer = Tokenizer.from_file(hf_hub_download("distilbert/distilgpt2", "tokenizer.json")).compile()
    prompt = list(tokenizer.encode(args.prompt).ids) or [END_OF_TEXT]
    if len(prompt) > LONGEST or args.top < 1:
        parser.error(f"the prompt may have at most {LONGEST} tokens, and --top must be positive")

    start = time.perf_counter()
    session = tgjit.Session(args.model)
    compiled = time.perf_counter()
    written = list(generate(session, prompt, args.tokens, args.top, args.seed))
    seconds, compilations = time.perf_counter() - compiled, session.stats()["compilations"]
    print(args.prompt + tokenizer.decode(written))
    print(f"\ncompiled in {compiled - start:.2f} s; {len(written)} tokens in {seconds:.2f} s")
    print(f"compilations: {compilations}")
    if compilations != 1:
        sys.exit("expected one compilation")


if __name__ == "__main__":
    main()
