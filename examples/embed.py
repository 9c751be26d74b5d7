"""Embeds sentences with all-MiniLM-L6-v2, in batches of differing size and length, on one compilation.

Needs tgjit and: pip install huggingface_hub 'tokenizers>=1' onnxruntime
The model is downloaded from Hugging Face, and every result is checked against onnxruntime's.
"""

import os
import sys
import time
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import CompiledTokenizer, Padding, Tokenizer

import tgjit

MODEL = "Xenova/all-MiniLM-L6-v2"
TOLERANCE = 1e-4
QUERY = "How do I get my bread to rise?"
BATCHES = [
    [QUERY],
    ["The train leaves at noon.", "Yeast needs warmth and time.", "Cats sleep a lot."],
    [
        "A compiler that leaves its sizes symbolic pays for code generation once, whereas one that "
        "specialises on each shape stalls whenever a request arrives with a length that it has not seen.",
        "Rain again.",
    ],
    [
        "Knead the dough, then leave it covered until it has doubled.",
        "The central bank raised interest rates.",
        "She plays the cello in a string quartet.",
        "Mount Everest grows a little every year.",
        "Où est la gare ?",
        "Our team lost the final on penalties.",
        "Remember to water the tomatoes.",
    ],
]


def tokenize(tokenizer: CompiledTokenizer, sentences: list[str]) -> dict[str, NDArray[np.int64]]:
    rows = tokenizer.encode_batch(sentences, padding=Padding())  # to the longest of them
    return {
        "input_ids": np.array([row.ids for row in rows], np.int64),
        "attention_mask": np.array([row.attention_mask for row in rows], np.int64),
        "token_type_ids": np.array([row.type_ids for row in rows], np.int64),
    }


def pool(hidden: NDArray[np.float32], mask: NDArray[np.int64]) -> NDArray[np.float64]:
    """A sentence's embedding is the mean of its tokens' states, scaled to length 1."""
    sums = (hidden * mask[:, :, None]).sum(axis=1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


def open_reference(path: str) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read as it loads
    import onnxruntime

    return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])


def main() -> None:
    path = hf_hub_download(MODEL, "onnx/model.onnx")
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json")).compile()
    start = time.perf_counter()
    session = tgjit.Session(path)
    print(f"compiled {MODEL} in {time.perf_counter() - start:.2f} s")
    loaded = session.stats()["compilations"]
    reference = open_reference(path)

    embeddings, differences = [], []
    for sentences in BATCHES:
        feeds = tokenize(tokenizer, sentences)
        hidden = session.run(None, feeds)[0]
        differences.append(np.abs(hidden - reference.run(None, feeds)[0]).max())
        embeddings.extend(pool(hidden, feeds["attention_mask"]))
        batch, length, _ = hidden.shape
        print(f"batch {batch}, {length:2} tokens: differs from onnxruntime by {differences[-1]:.1e}")
    late = session.stats()["compilations"] - loaded
    print(f"compilations after loading: {late}")

    print(f"\nClosest to {QUERY!r}:")
    sentences = [sentence for batch in BATCHES for sentence in batch]
    similarity = np.array(embeddings) @ embeddings[0]
    for index in np.argsort(-similarity)[1:4]:
        print(f"  {similarity[index]:.2f}  {sentences[index]}")
    if late or not np.max(differences) <= TOLERANCE:
        sys.exit(f"expected one compilation, and agreement to {TOLERANCE}")


if __name__ == "__main__":
    main()
