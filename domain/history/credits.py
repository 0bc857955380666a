"""Maps each change in an operation to the git commits behind it, and converts that to and from `CommitsRecorded`."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict

from evaltrail.domain.history.commits import Commit, Credit, combine_credits
from evaltrail.domain.suite.diff import Place
from evaltrail.domain.text.jsontext import Json


def rows_place(source: str | None) -> Place:
    """Return the `Credits` key for all of a source's changed rows. It serves cases that have no key of their own."""
    return "rows", source or ""


class Credits:
    """The git commits behind each change in one operation, keyed by the change's path (its *place*).

    A setting's path is as in `domain/history/blame.py`. A case's path begins with `cases` and the case's id.
    """

    def __init__(self, by_place: Mapping[Place, Credit], otherwise: Credit | None = None) -> None:
        self._by_place, self._otherwise = by_place, otherwise or Credit()

    def of_operation(self) -> Credit:
        return combine_credits([*self._by_place.values(), self._otherwise])

    def of_setting(self, place: Place) -> Credit:
        return self._by_place.get(place, self._otherwise)

    def of_case(self, id: str, source: str | None, place: Place) -> Credit:
        """Return the git commits that changed one value of a case. Pass `("name",)` for its addition or removal."""
        wider = ("cases", id, *place), ("cases", id), rows_place(source)
        return next((self._by_place[each] for each in wider if each in self._by_place), self._otherwise)

    def settings(self) -> Iterator[Place]:
        return (place for place in self._by_place if place[0] not in ("cases", "rows"))

    def stored(self) -> tuple[list[dict[str, str]], list[dict[str, Json]]]:
        """Return the `commits` and `credits` fields of a `CommitsRecorded` event."""
        index = {commit: number for number, commit in enumerate(self.of_operation().commits)}
        places: dict[Credit, list[Json]] = {}
        for place, credit in self._by_place.items():
            places.setdefault(credit, []).append(list(place))
        credits: list[dict[str, Json]] = [
            {
                "latest": [index[commit] for commit in credit.latest],
                "earlier": [index[commit] for commit in credit.earlier],
                "notes": list(credit.notes),
                "places": own,
            }
            for credit, own in places.items()
        ]
        return [asdict(commit) for commit in index], credits

    @classmethod
    def from_stored(cls, commits: list[dict[str, str]], credits: list[dict[str, Json]]) -> "Credits":
        known = [Commit(**each) for each in commits]
        by_place: dict[Place, Credit] = {}
        for each in credits:
            latest, earlier = (tuple(known[number] for number in each[key]) for key in ("latest", "earlier"))
            by_place |= dict.fromkeys(map(tuple, each["places"]), Credit(latest, earlier, tuple(each["notes"])))
        return cls(by_place)
