"""Time the encoder in other runtimes, in full precision and in eight bits.

    pip install onnx onnxruntime onnxscript openvino
    python benchmarks/runtimes.py

The text is what the set-up encodes. The error is the mean distance from the exact vectors, as a
share of their length.
"""

import argparse
import tempfile
import time
from pathlib import Path

import onnxruntime
import openvino
import torch
import transformers
from onnxruntime.quantization import quantize_dynamic

from embleak import tokens
from embleak.tokens.attacker import read_public
from embleak.tokens.attacks.practice import practice_sequences
from embleak.tokens.attacks.verify import residuals
from embleak.tokens.encoder import mask_of, pad
from embleak.tokens.kernels import EightBits


def export(name, path):
    model = transformers.AutoModel.from_pretrained(name, add_pooling_layer=False)
    axes, ids = {0: "batch", 1: "length"}, torch.ones(2, 9, dtype=torch.long)
    inputs = {"input_ids": ids, "attention_mask": ids.clone()}
    shapes = dict.fromkeys(inputs, axes)
    torch.onnx.export(model, (), path, kwargs=inputs, dynamic_shapes=shapes, verbose=False)


def in_onnx_runtime(path):
    session = onnxruntime.InferenceSession(path)
    return lambda ids, mask: session.run(
        None, {"input_ids": ids.numpy(), "attention_mask": mask.long().numpy()}
    )[0]


def in_openvino(path):
    model = openvino.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda ids, mask: model([ids.numpy(), mask.long().numpy()])[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", default="google-bert/bert-base-uncased")
    parser.add_argument("--tokens", type=int, default=8000)
    options = parser.parse_args()
    encoder = tokens.load_encoder(options.encoder, device="cpu")
    public = read_public(None, None, None).sentences
    sequences = practice_sequences(public, encoder, tokens=options.tokens, seed=0)
    groups = [[sequences[n] for n in batch] for batch in encoder.batches(list(map(len, sequences)))]
    batches, exact = [(pad(group), mask_of(group)) for group in groups], []

    def row(name, run):
        run(*batches[len(batches) // 2])
        start = time.perf_counter()
        found = torch.cat([torch.as_tensor(run(ids, mask))[mask] for ids, mask in batches])
        rate = len(found) / (time.perf_counter() - start)
        exact.append(found)
        print(f"| {name} | {rate:,.0f} | {residuals(exact[0], found).mean():.3f} |", flush=True)

    print("| runtime | tokens a second | error |\n| --- | --- | --- |")
    row("embleak", lambda ids, mask: encoder.run(ids, mask, rough=False))
    with EightBits(encoder.model)():
        row("embleak, 8 bits", lambda ids, mask: encoder.run(ids, mask, rough=False))
    with tempfile.TemporaryDirectory() as folder:
        whole, small = Path(folder, "whole.onnx"), Path(folder, "small.onnx")
        export(options.encoder, whole)
        row("ONNX Runtime", in_onnx_runtime(whole))
        row("OpenVINO", in_openvino(whole))
        quantize_dynamic(whole, small, ["MatMul"], per_channel=True, reduce_range=True)
        row("ONNX Runtime, 8 bits", in_onnx_runtime(small))


if __name__ == "__main__":
    main()
