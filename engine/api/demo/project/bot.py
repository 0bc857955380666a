"""Two versions of a help desk bot for a note-taking app. Word matching stands in for a model."""

import json
import re
from pathlib import Path

ARTICLES: list[dict[str, str]] = [
    json.loads(line) for line in Path(__file__).with_name("articles.jsonl").read_text("utf-8").splitlines()
]
HANDOVER = {"answer": "I don't know that one, so I have passed it to our support team.", "article": "none"}
FILLER = re.compile(r"a|an|and|are|can|do|does|for|how|i|in|is|it|me|my|of|on|the|to|what|you|your")


def words(text: str) -> set[str]:
    return {word for word in re.findall(r"[a-z0-9]+", text.lower()) if not FILLER.fullmatch(word)}


def stems(text: str) -> set[str]:
    return {re.sub(r"(ing|ed|es|e|s)$", "", word) for word in words(text)}


def answer_v1(question: str) -> dict[str, str]:
    """Quotes the article whose title shares the most words with the question."""
    best = max(ARTICLES, key=lambda article: len(words(question) & words(article["title"])))
    return {"answer": best["text"], "article": best["id"]} if words(question) & words(best["title"]) else HANDOVER


def answer_v2(question: str, tier: str = "free") -> dict[str, str]:
    """Searches the articles' text too, and words its answer for the customer's plan."""
    asked = stems(question)

    def relevance(article: dict[str, str]) -> float:
        return (2 * len(asked & stems(article["title"])) + len(asked & stems(article["text"]))) / len(asked)

    best = max(ARTICLES, key=relevance)
    return {"answer": best.get(tier, best["text"]), "article": best["id"]} if relevance(best) >= 0.4 else HANDOVER
