"""Fills in the templates of a target's `prompt` or `messages`."""

import re
from functools import partial

from evaltrail.domain.errors import within
from evaltrail.domain.suite.templates import map_texts
from evaltrail.domain.text.jsontext import Json
from evaltrail.engine.calls.targets.prompts.message_lists import message_templates, parse_messages
from evaltrail.engine.calls.targets.prompts.options import PromptedKind
from evaltrail.engine.calls.targets.prompts.templates import TemplateValues

_JSON_START = re.compile(r'\s*\[\s*\{\s*"')


class PromptTemplates:
    def __init__(self, options: PromptedKind) -> None:
        self._rules, self._prompt = options.rules, options.prompt
        self._messages = message_templates(options.messages, self._rules) if options.messages else None
        # A chat target attaches the files in a message's content. Any other is given their contents as text.
        self._attaches = options.calls_model

    def render(self, values: TemplateValues) -> Json:
        """Return the prompt's text or messages, or None if there is no template. Raises Missing or Refused."""
        if isinstance(self._messages, str):
            text = self._rules.parse(self._messages).text(values)
            with within("The rendered `messages`"):
                # YAML would make something of JSON that a value's quotes have broken.
                return parse_messages(text, as_json=bool(_JSON_START.match(text)))
        if self._messages:
            return [
                {key: self._field(key, each, values) for key, each in message.items()} for message in self._messages
            ]
        return self._field("content", self._prompt, values) if self._prompt else None

    def _field(self, key: str, written: Json, values: TemplateValues) -> Json:
        if self._attaches and key == "content" and isinstance(written, str):
            return self._rules.parse(written).content(values)
        return map_texts(written, partial(self._text, values))

    def _text(self, values: TemplateValues, written: str) -> str:
        return self._rules.parse(written).prompt(values)

    @property
    def inline_texts(self) -> Json:
        """The templates into which a file's content is written, as opposed to being attached."""
        if not self._attaches:
            return [self._prompt, self._messages]
        messages = self._messages if isinstance(self._messages, list) else ()
        return [each for one in messages for key, each in one.items() if key != "content" or not isinstance(each, str)]
