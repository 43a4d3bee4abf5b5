"""Runs a BERT sentence model from its safetensors file, for models that come without ONNX."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from langgraph_memory.search.downloading import CONFIG
from langgraph_memory.search.entry import Vectors


class Bert:
    """The encoder of Devlin et al. (2019), in numpy."""

    def __init__(self, weights: Path) -> None:
        config = json.loads(weights.with_name(CONFIG).read_bytes())
        if (config.get("model_type"), config.get("hidden_act")) != ("bert", "gelu"):
            raise ValueError("only a BERT model can run from safetensors; export this one to ONNX")
        self._layers, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._epsilon = config["layer_norm_eps"]
        self._weights: dict[str, Vectors] = {
            name.removeprefix("bert."): values.astype(np.float32, copy=False)
            for name, values in load_file(weights).items()
        }

    def __call__(self, tokens: list[int]) -> Vectors:
        """Return a vector for each token."""
        states = (
            self._weights["embeddings.word_embeddings.weight"][tokens]
            + self._weights["embeddings.position_embeddings.weight"][: len(tokens)]
            + self._weights["embeddings.token_type_embeddings.weight"][0]
        )
        states = self._normalised("embeddings", states)
        for number in range(self._layers):
            layer = f"encoder.layer.{number}"
            attended = self._attention(f"{layer}.attention.self", states)
            states = self._residual(f"{layer}.attention.output", states, attended)
            hidden = _gelu(self._dense(f"{layer}.intermediate.dense", states))
            states = self._residual(f"{layer}.output", states, hidden)
        return states

    def _dense(self, name: str, states: Vectors) -> Vectors:
        out: Vectors = states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]
        return out

    def _residual(self, name: str, states: Vectors, update: Vectors) -> Vectors:
        return self._normalised(name, states + self._dense(f"{name}.dense", update))

    def _normalised(self, name: str, states: Vectors) -> Vectors:
        centred = states - states.mean(1, keepdims=True)
        scaled: Vectors = centred / np.sqrt(centred.var(1, keepdims=True) + self._epsilon)
        gain, bias = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        return scaled * gain + bias

    def _attention(self, name: str, states: Vectors) -> Vectors:
        queries, keys, values = (
            self._dense(f"{name}.{part}", states)
            .reshape(len(states), self._heads, -1)
            .swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = queries @ keys.swapaxes(1, 2) * queries.shape[2] ** -0.5
        shares = np.exp(scores - scores.max(2, keepdims=True))
        shares /= shares.sum(2, keepdims=True)
        mixed: Vectors = (shares @ values).swapaxes(0, 1).reshape(states.shape)
        return mixed


def _gelu(x: Vectors) -> Vectors:
    """The usual approximation by tanh, because numpy has no error function."""
    activated: Vectors = 0.5 * x * (1 + np.tanh(0.7978846 * (x + 0.044715 * x * x * x)))
    return activated.astype(np.float32, copy=False)
