import random

import pytest

from evaltrail.eventstore.text_matching import IndexedText, shared_passages


def letters(rng, alphabet, most):
    return "".join(rng.choices(alphabet, k=rng.randint(0, most)))


@pytest.mark.parametrize("alphabet", ["a", "ab", 'ab\\"😀', "abcdefghijklmnop"])
def test_passages_are_in_order_and_equal_the_text_that_they_name(alphabet):
    rng, found = random.Random(alphabet), 0
    for _ in range(200):
        sources, text = [letters(rng, alphabet, 300) for _ in range(rng.randint(0, 3))], ""
        for _ in range(rng.randint(0, 8)):
            copied = rng.choice([*sources, text])
            text += letters(rng, alphabet, 40) + copied[rng.randint(0, 100) : rng.randint(0, 400)]
        covered = 0
        for start, end, source, offset in shared_passages(text, list(map(IndexedText, sources))):
            assert covered <= start < end
            assert [*sources, text[:start]][source][offset : offset + end - start] == text[start:end]
            covered, found = end, found + 1
    assert found > 200


@pytest.mark.parametrize(("before", "length"), [(0, 100), (500, 200), (20_000, 5000), (1_000_000, 1_000_000)])
def test_a_passage_is_found_whole_after_new_text(before, length):
    rng = random.Random(0)
    source, new = rng.randbytes(length).hex(), rng.randbytes(before // 2).hex()
    passages = shared_passages(f"{new}<{source[7 : 7 + length]}>", [IndexedText(source)])
    assert passages == [(before + 1, before + 1 + length, 0, 7)]
