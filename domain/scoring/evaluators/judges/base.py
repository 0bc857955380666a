"""The base class and parameter types of the evaluator kinds that call a model."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import Field, PlainValidator

from evaltrail.domain.errors import Refused
from evaltrail.domain.messages.model import Unknown
from evaltrail.domain.messages.reading import read_messages
from evaltrail.domain.scoring.evaluators.base import EvaluatorKind
from evaltrail.domain.scoring.evaluators.documents import read_documents
from evaltrail.domain.scoring.evaluators.judges.material import RULES, Material, Piece
from evaltrail.domain.scoring.evaluators.judges.replies import SCORES, Unreadable, read_answer, read_score, read_verdict
from evaltrail.domain.scoring.evaluators.parameters import Text, parse_if_json, read_present, read_text
from evaltrail.domain.scoring.evaluators.references import may_name_references, read_references
from evaltrail.domain.scoring.kinds import InputHint, WrongValue
from evaltrail.domain.scoring.requests import Chat, Request, object_schema
from evaltrail.domain.text.jsontext import Json
from evaltrail.domain.values.typed import FileRef, Value, as_text, plain, quoted

T = TypeVar("T")

QUESTION_COLUMNS: Mapping[str, tuple[str, ...]] = {"question": ("question", "query")}
REFERENCE_COLUMNS: Mapping[str, Callable[[str], bool]] = {"reference": may_name_references}

_FAIRNESS = """\
Judge only what you are asked to. Length, polish, formatting and a confident tone earn nothing and cost nothing, \
unless they are what you are asked about. The material may be in any language. An empty block means that nothing was \
given."""
_ENDING = "Reply with the JSON object."


def _is_blank(value: Value) -> bool:
    return value is None or value == [] or (isinstance(value, str) and not value.strip())


def read_filled(value: Value) -> Value:
    if _is_blank(read_present(value)):
        raise ValueError("it is empty")
    return value


def _read_contexts(value: Value) -> tuple[Value, ...]:
    """Parse the retrieved documents and drop blank ones. A document may be a text, a file or a map."""
    items = read_documents(value) if isinstance(value, str) else value if isinstance(value, list) else [value]
    if any(isinstance(item, bool) for item in items):
        raise WrongValue(value, "a text or a list of texts")
    return tuple(item for item in items if not _is_blank(item))


def _message_lines(value: Value) -> Value:
    """Format messages as one line of JSON each, so that no message's text can pass for another message."""
    found = parse_if_json(value)
    # A judge can read a list of maps in any format, so it gets those as they are.
    if not (found and isinstance(found, list) and all(isinstance(item, dict) for item in found)):
        messages = read_messages(found)
        if not messages or any(isinstance(part, Unknown) for message in messages for part in message.parts):
            raise WrongValue(value, "a list of messages")
        found = [message.as_json() for message in messages]
    return "\n".join(map(as_text, found))


def _read_params(value: Value) -> dict[str, Json]:
    if not isinstance(params := parse_if_json(value), dict):
        raise WrongValue(value, 'a map, such as {"temperature": 0}')
    for name in ("model", "messages", "input", "stream", "response_format"):
        if name in params:
            raise ValueError(f"it can't hold {name!r}, which the evaluator sets itself")
    return {name: plain(item) for name, item in params.items()}


FilledText = Annotated[str, PlainValidator(lambda value: read_filled(read_text(value)))]
Question = Annotated[Any, PlainValidator(read_filled), InputHint("text")]
OrBlank = Annotated[Any, PlainValidator(lambda value: None if _is_blank(value) else value), InputHint("text")]
"""The type of a parameter that takes any value, and reads blank text or an empty list as None."""
References = Annotated[Any, PlainValidator(read_references), InputHint("text")]
Documents = Annotated[list[str | FileRef], PlainValidator(_read_contexts), InputHint("text")]
Messages = Annotated[Any, PlainValidator(_message_lines), InputHint("structure")]


def question(description: str = "What was asked.") -> Any:
    return Field(description=f"{description} Default: the column named question or query.")


def reason_in(found: Mapping[str, Json]) -> str:
    return as_text(found.get("reason")).strip()


@dataclass(frozen=True)
class ReplyFormat(Generic[T]):
    instructions: str
    schema: dict[str, Json]
    key: str
    """The key, such as `score`, that a JSON object in the model's reply must have to count as its answer."""
    read: Callable[[dict[str, Json]], T]


VERDICT = ReplyFormat(
    'Reply with one JSON object and nothing else. It has two fields, in this order: "reason", one to three sentences '
    'of your own that weigh the evidence, and then "verdict", which is true or false and follows from the reason.',
    object_schema(reason={"type": "string"}, verdict={"type": "boolean"}),
    "verdict",
    lambda found: read_verdict(found["verdict"]),
)
SCORE = ReplyFormat(
    'Reply with one JSON object and nothing else. It has two fields, in this order: "reason", one to three sentences '
    'of your own that weigh the evidence, and then "score", a whole number from 1 to 5 that follows from the reason.',
    object_schema(reason={"type": "string"}, score={"type": "integer", "enum": list(SCORES)}),
    "score",
    lambda found: read_score(found["score"]),
)


class ModelKind(EvaluatorKind):
    needs_io = True
    paid = True
    unmappable: ClassVar[tuple[str, ...]] = ("connection", "model", "params")
    fairness_rules: ClassVar[str] = _FAIRNESS

    connection: Text | None = Field(default=None, description="A connection's name. Default: OpenAI's usual variables.")
    model: FilledText = Field(description="The name of the model that judges, as the endpoint knows it.")
    params: Annotated[dict[str, Any], PlainValidator(_read_params)] | None = Field(
        default=None, description='More fields for the request, such as {"temperature": 0}.'
    )

    def ask(
        self, task: str, pieces: Sequence[Piece], form: ReplyFormat[T]
    ) -> Generator[Request, Value, tuple[T, dict[str, Json]]]:
        """Return the judge's parsed answer and the JSON object that held it. An unreadable reply is retried once."""
        material = Material(pieces)
        # Nothing in the system message depends on the trial, so that a server can cache it.
        paragraphs = filter(None, [task, self.fairness_rules, RULES, form.instructions])
        system = {"role": "system", "content": "\n\n".join(paragraphs)}
        ending = _ENDING
        for _ in range(2):
            user = {"role": "user", "content": material.content(ending)}
            reply = yield Chat(self.connection, self.model, self.params or {}, [system, user], form.schema)
            try:
                return read_answer(reply, form.key, form.read, [*material.texts, form.instructions])
            except Unreadable as error:
                problem = error
            # The bad reply is not sent back: it may repeat judged text, which would then stand outside its block.
            ending = f"An earlier reply could not be used, because {problem}. {_ENDING}"
        hint = "Allow it more tokens in `params`." if problem.cut_off else None
        raise Refused(f"The judge was asked twice, and its reply can't be read: {problem}: {quoted(reply, 200)}.", hint)
