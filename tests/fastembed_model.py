"""The default embedder under fastembed, for a cognee that embeds for itself."""

from importlib import import_module

from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
from huggingface_hub import hf_hub_download

from langgraph_memory.search.downloading import WEIGHTS
from langgraph_memory.search.embedding import DIMENSIONS, MODEL, cache_dir, download


def fastembed_model() -> TextEmbedding:
    """Register the model with fastembed, and load it."""
    folder = download()
    for file in ("config.json", "tokenizer_config.json"):  # Only fastembed needs these.
        if not (folder / file).exists():
            hf_hub_download(MODEL, file, revision=folder.name, cache_dir=folder.parents[2])
    if all(known["model"] != MODEL for known in TextEmbedding.list_supported_models()):
        TextEmbedding.add_custom_model(
            MODEL, PoolingType.MEAN, True, ModelSource(hf=MODEL), DIMENSIONS, WEIGHTS[0]
        )
    return TextEmbedding(
        MODEL,
        cache_dir=str(cache_dir()),
        threads=1,
        providers=["CPUExecutionProvider"],
        specific_model_path=str(folder),
    )


def give_to_cognee() -> None:
    """Import cognee, and have it use that model. It takes only a name, and would download it."""
    model = fastembed_model()

    class SameModel(TextEmbedding):
        def __new__(cls, **_):
            return model

    engine = "cognee.infrastructure.databases.vector.embeddings.FastembedEmbeddingEngine"
    import_module(engine).TextEmbedding = SameModel
