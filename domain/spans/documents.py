"""Finds the documents that an agent's retrievers and rerankers returned."""

from collections.abc import Iterable
from typing import NamedTuple

from evaltrail.domain.messages.calls import first, parsed
from evaltrail.domain.spans.attributes import in_order, indexed, recorded
from evaltrail.domain.spans.model import Span
from evaltrail.domain.text.jsontext import Json


class Document(NamedTuple):
    id: str | None
    text: str | None


def retrieved(spans: Iterable[Span]) -> list[Document] | None:
    """Return each document of these retrieval spans once, in order, or None if a span doesn't record its result."""
    found: list[Document] = []
    for span in spans:
        if dropped := set(_listed(span, "reranker.input_documents")):  # The model sees only what a reranker keeps.
            found = [document for document in found if document not in dropped]
        own = _listed(span, "reranker.output_documents") or _listed(span, "retrieval.documents") or _stated(span)
        if own is None and not span["error"]:
            return None
        found += own or []
    return list(dict.fromkeys(found))


def _listed(span: Span, prefix: str) -> list[Document]:
    items = (each.get("document") for each in indexed(span["attributes"], prefix))
    return [_document(item) for item in items if isinstance(item, dict)]


def _stated(span: Span) -> list[Document] | None:
    if isinstance(items := parsed(recorded(span, "gen_ai.retrieval.documents")), list):
        return [_document(item if isinstance(item, dict) else {"content": item}) for item in items]
    # OpenInference has no attribute for an empty list of documents, so only the whole output can show one.
    output = parsed(recorded(span, "output.value"))
    if isinstance(output, dict):
        output = first(output, "documents", "nodes")
    return list(map(_document, in_order(output))) if isinstance(output, list) and in_order(output) == output else None


def _document(item: dict[str, Json]) -> Document:
    id, text = item.get("id"), first(item, "content", "text", "page_content")
    if id is None and isinstance(metadata := parsed(item.get("metadata")), dict):
        id = metadata.get("id")
    return Document(str(id) if isinstance(id, str | int) else None, text if isinstance(text, str) else None)
