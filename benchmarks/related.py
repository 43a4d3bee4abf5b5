"""Makes the table of related words that the ranking ships: python -m benchmarks.related."""

import re
from collections import defaultdict

import numpy as np

from langgraph_memory.search.embedding import Embedder, local_model
from langgraph_memory.search.related import LEVELS, TABLE
from langgraph_memory.search.words import analyse

NEAREST = 48
UNRELATED = 0.25
"""The cosine at which two words have a closeness of 0."""


def main() -> None:
    """Embed each whole word of the model's vocabulary, and keep each stem's nearest stems."""
    numbers = local_model().model.tokenizer.get_vocab()
    words = sorted((word for word in numbers if re.fullmatch("[a-z]{3,}", word)), key=numbers.get)
    content = analyse(words).content()
    forms = defaultdict(list)
    for key, place in zip(content.keys.tolist(), content.texts.tolist(), strict=True):
        forms[key].append(words[place])
    embedder = Embedder()
    vectors = np.array([np.mean([embedder.query(w) for w in same], 0) for same in forms.values()])
    vectors -= vectors.mean(0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest = np.array([np.argsort(-(vectors @ vector))[1 : NEAREST + 1] for vector in vectors])
    cosines = np.array([vectors[near] @ v for near, v in zip(nearest, vectors, strict=True)])
    levels = np.rint(((cosines - UNRELATED) / (1 - UNRELATED)).clip(0, 1) * LEVELS)
    np.savez_compressed(
        TABLE,
        words=np.frombuffer(" ".join(same[0] for same in forms.values()).encode(), np.uint8),
        nearest=nearest.astype(np.uint16),
        levels=levels.astype(np.uint8),
    )


if __name__ == "__main__":
    main()
