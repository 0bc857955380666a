"""Two ways to route a shop's support tickets to a queue. Word lists stand in for a prompt and a model."""

import re
from collections import Counter

ENGLISH = {
    "billing": "invoice charged refund",
    "delivery": "parcel courier tracking",
    "account": "password login username",
    "bug": "crashes error freezes",
}
GERMAN = {
    "billing": "rechnung abgebucht",
    "delivery": "paket lieferung",
    "account": "passwort konto",
    "bug": "stürzt fehler",
}
SYNONYMS = {
    "billing": "receipt payment",
    "delivery": "package shipment",
    "account": "profile locked",
    "bug": "blank broken",
}
WORD_LISTS = [ENGLISH, SYNONYMS]

_calls: Counter[str] = Counter()


def mentioned(text: str) -> list[str]:
    """Return the queue of each known word in the text, in the text's order."""
    queues = {word: queue for words in WORD_LISTS for queue, listed in words.items() for word in listed.split()}
    return [queues[word] for word in re.findall(r"\w+", text.lower()) if word in queues]


def first_word(text: str) -> str:
    """Route by the first known word."""
    return next(iter(mentioned(text)), "other")


def most_words(text: str) -> str:
    """Route by the most known words. Like a model, it may answer a close call differently when it is asked again."""
    counts = Counter(mentioned(text) or ["other"])
    best = [queue for queue, count in counts.items() if count == max(counts.values())]
    _calls[text] += 1
    return best[(_calls[text] - 1) % len(best)]
