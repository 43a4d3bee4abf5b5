"""Ranks the memories of several indexes against one query."""

import json
from collections.abc import Sequence

import numpy as np

from langgraph_memory.search.entry import Query, Ranked
from langgraph_memory.search.index import Index, terms


def rank(indexes: Sequence[Index], query: Query) -> list[Ranked]:
    """Return the best memories first."""
    words = terms(query.text)
    found = []
    for source, index in enumerate(indexes):
        for e, has, names in index.rows.values():
            if (
                (e.expires is not None and e.expires <= query.now)
                or (query.since is not None and e.at < query.since)
                or (query.until is not None and e.at > query.until)
                or (query.labels and not set(query.labels) & set(json.loads(e.labels or "[]")))
            ):
                continue
            score = len(words & has) / max(len(words), 1)
            if e.vectors and query.vector is not None:
                pieces = np.frombuffer(e.vectors, np.float16).reshape(-1, len(query.vector))
                score += float((pieces @ query.vector).max())
            found.append((Ranked(source, e.position, score), names))
    if not found:
        return []
    best, leads = max(found, key=lambda pair: pair[0].score)
    ranked = [
        r._replace(score=best.score / 2, via=(best.source, best.position))
        if names & leads and r.score < best.score / 2
        else r
        for r, names in found
    ]
    ranked = [r for r in ranked if r.score > 0.1 or not query.cutoff]
    return sorted(ranked, key=lambda r: (-r.score, -r.position))[: query.limit]
