import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaltrail.domain.text.secrets import Secrets, is_secret_name, secret_parts, unmask

SECRET = 'a1/b2+c3 d4&"é\\e5'


@pytest.mark.parametrize(
    "name", ["ANTHROPIC_API_KEY", "HF_TOKEN", "db_password", "apiKey", "AWS_SECRET_ACCESS_KEY", "MYSQL_PWD", "KEY2"]
)
def test_a_whole_word_marks_a_variable_as_secret(name):
    assert is_secret_name(name)


@pytest.mark.parametrize(
    "name", ["MAX_TOKENS", "TOKENIZERS_PARALLELISM", "KEYBOARD", "MONKEY", "PWD", "TOKEN_LIMIT", "SSH_KEY_FILE", "PATH"]
)
def test_other_variables_are_not_secret(name):
    assert not is_secret_name(name)


@pytest.mark.parametrize(
    "escape",
    [str, quote, quote_plus, html.escape, lambda text: quote(quote(text)), lambda text: json.dumps(text)[1:-1]],
)
def test_a_secret_is_masked_in_any_escaping(escape):
    assert Secrets({"K": SECRET}).mask({"said": [f"<{escape(SECRET)}>"]}) == {"said": ["<[$K]>"]}


def test_a_message_has_a_piece_of_a_secret_masked_but_an_output_does_not():
    secrets = Secrets({"K": "sk-Zq7Lm2Xv9Rt4Wn8Bc5Hd3Kf6"})
    assert secrets.mask_message("found sk-Zq7Lm2Xv9Rt4W…") == "found [$K]…"
    assert secrets.mask("found sk-Zq7Lm2Xv9Rt4W…") == "found sk-Zq7Lm2Xv9Rt4W…"


def test_only_the_secret_parts_of_a_url_are_secrets_of_their_own():
    parts = dict(secret_parts("U", "https://me:p%40ssword@host/v1?api-version=2026-01-01&key=letmein"))
    assert parts == {"U.password": "p@ssword", "U.credentials": "bWU6cEBzc3dvcmQ=", "U.key": "letmein"}


@pytest.mark.parametrize(
    "value",
    [
        "aaK1x99PPqw8123mnb,bbK2y88OOer7456vcx",
        '{"project": "helpdesk-production", "private_key": "bbK2y88OOer7456vcx"}',
        "-----BEGIN KEY-----\naaK1x99PPqw8123mnb\nbbK2y88OOer7456vcx\n-----END KEY-----",
    ],
)
def test_each_key_in_a_variable_that_holds_several_things_is_masked(value):
    secrets = Secrets({"MY_KEYS": value, **dict(secret_parts("MY_KEYS", value))})
    assert secrets.mask("bbK2y88OOer7456vcx").startswith("[$MY_KEYS.")
    assert secrets.mask_message("helpdesk-production is down") == "helpdesk-production is down"


def test_a_word_of_the_message_format_is_no_secret():
    assert Secrets({"APP": "assistant"}).mask({"role": "assistant"}) == {"role": "assistant"}


def test_a_short_value_is_left_alone():
    assert Secrets({"K": "none"}).mask("none of them") == "none of them"


@given(st.lists(st.sampled_from(["secret", "secret-two", " ", "-two", "x"])).map("".join))
def test_masking_twice_changes_nothing_and_unmasking_gives_the_text_back(text):
    values = {"secret_A": "secret", "B": "secret-two"}
    masked = Secrets(values).mask(text)
    assert Secrets(values).mask(masked) == masked
    assert unmask(masked, values) == text
