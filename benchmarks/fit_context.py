"""Fits the classifiers of `langgraph_memory/extraction/`: `python -m benchmarks.fit_context`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from benchmarks import examples
from benchmarks.examples import LASTING, Example
from langgraph_memory.extraction import corrections, features, kinds
from langgraph_memory.extraction.kinds import LABELS, Classifier, Traits
from langgraph_memory.search.embedding import DIMENSIONS, Embedder

Array = Any
Arrays = dict[str, Array]
MEMBERS = 4
"""So many small networks are fitted, each on other made-up messages, and their scores averaged."""
WIDTH, SIGNS, HIDDEN, PAIR_HIDDEN = 20, 48, 96, 16
BATCH = 48
TABLE_RATE = 18
"""How much faster the words are learnt than the rest."""
VECTOR_GAIN = 6
"""A unit vector's numbers are small, and would be learnt from more slowly than the words."""
MEANS = {name: {name} for name in Traits._fields} | {
    "lasting": LASTING | {"answer"},
    "foreign": {"pasted", "fiction", "hypothetical"},
    "passing": {"passing", "here"},
}
"""The labels that count as each trait."""
RELATIONS = {"adds": 0, "unrelated": 0, "corrects": 1, "revokes": 1, "repeats": 2}


def embed(texts: Sequence[str]) -> dict[str, Array]:
    distinct = list(dict.fromkeys(texts))
    packed = Embedder().documents(distinct)
    pieces = (np.frombuffer(each, np.float16).reshape(-1, DIMENSIONS) for each in packed)
    return {t: features.unit(p.sum(0, np.float32)) for t, p in zip(distinct, pieces, strict=True)}


class Adam:
    """Moves arrays down their slopes, at a rate that falls to 0 over some steps."""

    def __init__(self, values: Arrays, steps: int, rate: float, decay: float) -> None:
        self.values, self.steps, self.rate, self.decay, self.done = values, steps, rate, decay, 0
        self.means, self.squares = ({n: np.zeros_like(v) for n, v in values.items()} for _ in "12")

    def step(self, slopes: Arrays) -> float:
        self.done += 1
        rate = self.rate * min(self.done / 100, 1 - self.done / self.steps)
        for name, slope in slopes.items():
            value, mean, square = self.values[name], self.means[name], self.squares[name]
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            value -= rate * (
                mean / (np.sqrt(square) + 1e-8) + self.decay * value * (value.ndim > 1)
            )
        return rate


def _start(random: Any, **shapes: tuple[int, ...]) -> Arrays:
    return {
        name: random.normal(0, (len(shape) - 1) / shape[0] ** 0.5, shape).astype(np.float32)
        for name, shape in shapes.items()
    }


def _batches(grams: list[Array], random: Any) -> Iterator[tuple[Array, Array, Array]]:
    """Rows of like length, with their padded buckets and a mask of the real words."""
    lengths = np.array([len(each) for each in grams])
    order = np.argsort(lengths * random.uniform(0.6, 1.4, len(grams)))
    for start in random.permutation(range(0, len(order), BATCH)):
        rows = order[start : start + BATCH]
        real = np.arange(lengths[rows].max()) < lengths[rows, None]
        buckets = np.zeros((*real.shape, grams[0].shape[1]), np.int64)
        buckets[real] = np.concatenate([grams[row] for row in rows])
        yield rows, buckets, real


def _fit_member(data: list[Example], vectors: Arrays, topics: list[str], random: Any) -> Arrays:
    """One pass over the data, with dropout on its words, its vectors and the units."""
    grams = [features.grams(each.text) for each in data]
    meanings = VECTOR_GAIN * np.array([_vector(each, vectors) for each in data])
    labels = np.array([[bool(e.labels & m) for m in MEANS.values()] for e in data], np.float32)
    shares = np.array([[e.topics.count(t) / (len(e.topics) or 1) for t in topics] for e in data])
    labelled = np.array([[bool(each.labels)] for each in data], np.float32)
    net = _start(
        random,
        window=(3 * WIDTH, SIGNS),
        window_bias=(SIGNS,),
        hidden=(SIGNS + WIDTH, HIDDEN),
        hidden_bias=(HIDDEN,),
        meaning=(DIMENSIONS, HIDDEN),
        meaning_bias=(HIDDEN,),
        out=(HIDDEN, LABELS + len(topics)),
        out_bias=(LABELS + len(topics),),
    )
    net["out_bias"][:LABELS] = np.log(labels.mean(0))
    table, squares = np.zeros((features.BUCKETS, WIDTH), np.float32), np.zeros(features.BUCKETS)
    adam = Adam(net, len(data) // BATCH + 1, rate=0.007, decay=0.1)

    def kept(share: Array, *shape: int) -> Array:
        return (random.random(shape, np.float32) < share) / np.asarray(share, np.float32)

    for rows, buckets, real in _batches(grams, random):
        size = len(rows)
        # Noise raises a maximum, so some messages must come with as little as they will in use.
        share = random.uniform(0.35, 1.1, (size, 1, 1)).clip(max=1)
        weights = kept(share, *buckets.shape) * real[..., None]
        words = (weights[:, :, None] @ table[buckets])[:, :, 0]
        windows = kinds.windows(words)
        scores = np.where(real[..., None], _times(windows, net["window"]), -np.inf)
        best = scores.argmax(1)[:, None]
        signs = np.maximum(np.take_along_axis(scores, best, 1)[:, 0] + net["window_bias"], 0)
        spread = real.sum(1, np.float32)[:, None] ** -0.5
        drop, units = kept(0.8, size, SIGNS + WIDTH), kept(0.7, size, HIDDEN)
        pooled = np.hstack((signs, words.sum(1) * spread)) * drop
        embedded = random.random((size, 1)) < 0.75
        meaning = meanings[rows] * kept(0.8, size, DIMENSIONS) * embedded
        hidden = pooled @ net["hidden"] + net["hidden_bias"]
        hidden += meaning @ net["meaning"] + embedded * net["meaning_bias"]
        hidden = np.maximum(hidden, 0) * units
        odds = np.exp(np.clip(hidden @ net["out"] + net["out_bias"], -30, 30))
        traits, about = odds[:, :LABELS], odds[:, LABELS:]
        wrong_traits = (traits / (1 + traits) - labels[rows]) * labelled[rows]
        about *= shares[rows].sum(1, keepdims=True) / about.sum(1, keepdims=True)
        error = np.hstack((wrong_traits, about - shares[rows]), dtype=np.float32)

        to_hidden = error @ net["out"].T * units * (hidden > 0)
        to_pooled = to_hidden @ net["hidden"].T * drop
        to_signs, to_scores = to_pooled[:, :SIGNS] * (signs > 0), np.zeros_like(scores)
        np.put_along_axis(to_scores, best, to_signs[:, None], 1)
        left, to_words, right = np.split(_times(to_scores, net["window"].T), 3, 2)
        to_words[:, :-1] += left[:, 1:]
        to_words[:, 1:] += right[:, :-1]
        to_words += (to_pooled[:, SIGNS:] * spread)[:, None]
        rate = adam.step(
            {
                "window": windows.reshape(-1, 3 * WIDTH).T @ to_scores.reshape(-1, SIGNS),
                "window_bias": to_signs.sum(0),
                "hidden": pooled.T @ to_hidden,
                "hidden_bias": to_hidden.sum(0),
                "meaning": meaning.T @ to_hidden,
                "meaning_bias": (embedded * to_hidden).sum(0),
                "out": hidden.T @ error,
                "out_bias": error.sum(0),
            }
        )
        # A batch touches few of the buckets, so those alone are moved, by Adagrad.
        used = np.nonzero(weights)
        touched, places = np.unique(buckets[used], return_inverse=True)
        cells = (places[:, None] * WIDTH + np.arange(WIDTH)).ravel()
        slope = np.bincount(cells, to_words[used[:2]].ravel()).reshape(-1, WIDTH)
        squares[touched] += (slope**2).mean(1)
        table[touched] -= TABLE_RATE * rate * slope / np.sqrt(squares[touched, None] + 0.3)

    return net | {"words": table, "meaning": net["meaning"] * VECTOR_GAIN}


def fit_kinds(
    vectors: Arrays, topics: list[str], count: int, without: Sequence[str] = ()
) -> Arrays:
    """Fit the members, and lay them side by side as the one network that `Classifier` applies."""
    data = [examples.messages(seed, without) for seed in range(count)]
    random = np.random.default_rng(0)
    members = [_fit_member(each, vectors, topics, random) for each in data]

    def diagonal(name: str, cuts: list[int]) -> Array:
        """Each block of rows feeds only its own member's columns."""
        blocks = zip(*(np.split(each[name], cuts) for each in members), strict=True)
        places = np.eye(count)
        return np.vstack([np.kron(places[n], rows) for b in blocks for n, rows in enumerate(b)])

    joined = ("words", "window_bias", "hidden_bias", "meaning", "meaning_bias")
    net = {name: np.hstack([each[name] for each in members]) for name in joined} | {
        "window": diagonal("window", [WIDTH, 2 * WIDTH]),
        "hidden": diagonal("hidden", [SIGNS]),
        "out": np.vstack([each["out"] for each in members]) / count,
        "out_bias": np.mean([each["out_bias"] for each in members], 0),
    }
    scale = np.abs(net["words"]).max(0) / 31
    words = np.rint(net["words"] / scale).astype(np.int8)
    arrays = {name: each.astype(np.float16) for name, each in net.items()}
    return arrays | {"words": words, "word_scale": scale, "rarity": _rarity(data[0])}


def _times(stack: Array, matrix: Array) -> Array:
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:-1], -1)


def _vector(example: Example, vectors: Arrays) -> Array:
    """The embedder averages over words, so a joined text's vector is near that of its parts."""
    parts = example.parts or [example.text]
    return features.unit(np.sum([vectors[part] * len(part) ** 0.5 for part in parts], 0))


def _rarity(data: list[Example]) -> Array:
    texts = {each.text for each in data if not each.parts}
    words = np.concatenate([np.unique(features.grams(text)[:, 0]) for text in texts])
    counts = np.bincount(words, minlength=features.BUCKETS)
    return ((1 - np.log(counts + 1) / np.log(len(texts) + 1)) ** 3).astype(np.float16)


def _shapes(reader: Classifier, texts: Sequence[str], vectors: Arrays) -> corrections.Shapes:
    return corrections.shapes(
        [(text, reader.read(text, vectors.get(text)), vectors.get(text)) for text in texts]
    )


def _written_pairs(reader: Classifier, vectors: Arrays) -> tuple[Array, Array, Array]:
    """The inputs, relations and weights of the written pairs."""
    names, *sides = zip(*examples.pairs(), strict=True)
    every, earlier = _shapes(reader, [*sides[0], *sides[1]], vectors), np.arange(len(names))
    later = earlier + len(names)
    alike = np.stack([np.vecdot(part[earlier], part[later]) for part in every[:3]], 1)
    relations = np.array([RELATIONS[name] for name in names])
    return corrections.pair_inputs(every, earlier, later, alike), relations, np.ones(len(names))


def _lived_pairs(reader: Classifier, vectors: Arrays, life: Any) -> tuple[Array, Array, Array]:
    """The same for each turn of a life and its nearest neighbours."""
    texts, stale = life
    every = _shapes(reader, texts, vectors)
    earlier, later, alike = corrections.neighbours(every, 0)
    corrects = np.array([pair in stale for pair in zip(earlier, later, strict=True)], int)
    return corrections.pair_inputs(every, earlier, later, alike), corrects, 1.0 + corrects


def fit_pairs(readers: dict[str, Classifier], vectors: Arrays) -> Arrays:
    """One hidden layer and a softmax. It sees each pair with vectors and without."""
    found = []
    for known in (vectors, {}):
        found += [_written_pairs(reader, known) for reader in dict.fromkeys(readers.values())]
        found += [_lived_pairs(readers[n], known, life) for n, life in examples.histories().items()]
    inputs, relations, weights = map(np.concatenate, zip(*found, strict=True))
    wanted, random = np.eye(3, dtype=np.float32)[relations], np.random.default_rng(0)
    net = _start(
        random,
        pair_hidden=(inputs.shape[1], PAIR_HIDDEN),
        pair_hidden_bias=(PAIR_HIDDEN,),
        pair_out=(PAIR_HIDDEN, 3),
        pair_out_bias=(3,),
    )
    adam = Adam(net, 3_000, rate=0.01, decay=0.05)
    for batch in random.choice(len(inputs), (adam.steps, 256), p=weights / weights.sum()):
        hidden = np.maximum(inputs[batch] @ net["pair_hidden"] + net["pair_hidden_bias"], 0)
        odds = np.exp(hidden @ net["pair_out"] + net["pair_out_bias"])
        error = odds / odds.sum(1, keepdims=True) - wanted[batch]
        back = error @ net["pair_out"].T * (hidden > 0)
        slopes = (inputs[batch].T @ back, back.sum(0), hidden.T @ error, error.sum(0))
        adam.step(dict(zip(net, slopes, strict=True)))
    return net


def main() -> None:
    data, pairs = examples.messages(0), examples.pairs()
    topics = sorted({topic for each in data for topic in each.topics})
    texts = [part for each in data for part in each.parts or [each.text]]
    vectors = embed([*texts, *(text for pair in pairs for text in pair[1:])])
    arrays = fit_kinds(vectors, topics, MEMBERS)
    kinds.classifier().rarity = arrays["rarity"].astype(np.float32)  # The pairs' inputs use it.
    # Each life is read by a network that has not seen it, as a user's own would be.
    lives, readers = list(examples.histories()), {}
    for half in (lives[::2], lives[1::2]):
        readers |= dict.fromkeys(half, Classifier(fit_kinds(vectors, topics, 1, half)))
    np.savez_compressed(kinds.WEIGHTS, **arrays, **fit_pairs(readers, vectors))
    print(f"Fitted on {len(set(texts)):,} messages and {len(pairs):,} pairs.")


if __name__ == "__main__":
    main()
