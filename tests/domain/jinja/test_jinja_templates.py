import pytest

from evaltrail.domain.errors import Refused
from evaltrail.domain.jinja.templates import jinja_variables, render_jinja

VALUES = {
    "q": "a <b> & {{ n }}",
    "n": 3.0,
    "yes": True,
    "none_": None,
    "list": [1, "é", None, 2.0],
    "order": {"items": ["tea"], "id": 7},
    "people": [{"name": "Ann", "ok": True}, {"name": "Bo", "ok": False}],
    "Odd name": "odd",
    "range": "1-5",
}


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{{ q }}\n", "a <b> & {{ n }}\n"),
        ("{{ n }} {{ yes }} [{{ none_ }}] {{ n / 2 }}", "3 true [] 1.5"),
        ("{{ list }} {{ order }}", '[1,"é",null,2] {"items":["tea"],"id":7}'),
        ("{{ n ~ yes ~ none_ }} {{ yes | upper }} {{ n | string }} {{ list | join('-') }}", "3true TRUE 3 1-é--2"),
        (
            "{{ people | join(',', attribute='ok') }} {{ people | map(attribute='name') | list }}",
            'true,false ["Ann","Bo"]',
        ),
        ("{{ none_ | default('x') }}{% if none_ %}!{% endif %}{% for x in none_ %}!{% endfor %}", "x"),
        ("{{ order.items }} [{{ order.values }}] {{ order.items() | length }}", '["tea"] [] 2'),
        ("{% for k, v in order %}{{ k }}={{ v }};{% endfor %}", 'items=["tea"];id=7;'),
        ("{% for x in list %}{{ loop.index }}{{ ',' if not loop.last }}{% endfor %} {{ list.length }}", "1,2,3,4 4"),
        ("{{ q | dump }} {{ order.items | dump(2) }}", '"a <b> & {{ n }}" [\n  "tea"\n]'),
        ("{{ ('{\"a\": [5]}' | load).a[0] }}", "5"),
        ("{{ case['Odd name'] }} {{ range }}", "odd 1-5"),
        ("{{ (q | safe) + '<' }}", "a <b> & {{ n }}<"),
        ("{% macro m(x) %}<{{ x }}>{% endmacro %}{% set t %}{{ m(yes) }}{% endset %}{{ t }}", "<true>"),
        ("{% raw %}{{ q }}{% endraw %} {{ 'a/b c' | urlencode }}", "{{ q }} a%2Fb%20c"),
        ("{{ '%05.1f' | format(n) }} {{ '{:>3}'.format('a') }} {{ q.split(' ')[1:2] }}", '003.0   a ["<b>"]'),
        ("{% set s = namespace(n=0) %}{% for p in people if p.ok %}{% set s.n = s.n + 1 %}{% endfor %}{{ s.n }}", "1"),
        ("{{ 'tea' is in order.items }} {{ [1, 5] | select('in', list) }} {{ 2 not in list }}", "true [1] false"),
        (
            "{{ 0.00005 }} {{ [1e16] }} {{ [[1], {}] | dump('-') }}",
            "0.00005 [10000000000000000] [\n-[\n--1\n-],\n-{}\n]",
        ),
        ("{% filter upper %}{{ yes }}{% endfilter %}", "TRUE"),
    ],
)
def test_a_template_prints_values_as_json_does_and_expands_nothing_twice(template, text):
    assert render_jinja(template, VALUES) == text


def test_a_filter_of_the_users_gets_the_value_and_its_arguments():
    assert render_jinja("{{ n | add(2) }} {{ [1] | map('add', 1) }}", VALUES, {"add": lambda a, b: a + b}) == "5 [2]"


@pytest.mark.parametrize(
    ("template", "names"),
    [
        ("{% for x in xs %}{{ x }}{{ loop.index }}{% endfor %}{% set y = z %}{{ y }}", {"xs", "z"}),
        ("{% if a %}{% set x = 1 %}{% else %}{% set x = 2 %}{% endif %}{{ x }}{{ range(2) }}", {"a"}),
        ("{{ case['Odd name'] }}{{ case.b.c }}{{ env.KEY }}", {"Odd name", "b", "env"}),
        ("{{ case.b }}{{ case.get('c') }}", {"case"}),
    ],
)
def test_the_free_variables_are_those_that_the_template_does_not_define(template, names):
    assert jinja_variables(template) == names


@pytest.mark.parametrize(
    ("template", "problem"),
    [
        ("a\n{{ q", "Line 2"),
        ("{% if q %}{{ q | uper }}{% endif %}", "Did you mean 'upper'"),
        ("{% include 'other.txt' %}", "another file"),
        ("{% autoescape true %}{{ q }}{% endautoescape %}", "autoescape"),
        ("{{ " + "(" * 2000 + "1" + ")" * 2000 + " }}", "nested too deeply"),
        ("{% for x in y %}" * 30 + "{% endfor %}" * 30, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_an_invalid_template_is_refused_before_it_is_rendered(template, problem):
    with pytest.raises(Refused, match=problem):
        jinja_variables(template)


def doubling(start, step):
    return f"{{% set s = namespace(x={start}) %}}{{% for _ in range(99) %}}{{% set s.x = {step} %}}{{% endfor %}}"


@pytest.mark.parametrize(
    ("template", "problem"),
    [
        ("{{ q.__class__ }}", "unsafe"),
        ("{{ list.append(1) }}", "unsafe"),
        ("{{ q.upper }}", "prints a method"),
        ("{{ absent + 1 }}", "'absent' is undefined"),
        ("{{ q + 1 }}", "concatenate"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "steps"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "too deeply"),
        ("{{ 9 ** (9 ** 9) }}", "digits"),
        ("{{ 'x' * 10**12 }}", "characters"),
        ("{{ 10**12 * [0] }}", "characters"),
        ("{{ 'x' | center(10**12) }}", "characters"),
        ("{{ 'x'.ljust(10**12) }}", "characters"),
        ("{{ list | dump(10**12) }}", "characters"),
        ("{{ '%999999999999d' % 1 }}", "characters"),
        ("{{ '{:{}}'.format(1, 10**12) }}", "characters"),
        ("{% set a = 'x' * 10**6 %}{{ a | replace('x', a) }}", "characters"),
        ("{% set a = 'x' * 10**6 %}{{ range(99999) | join(a) }}", "characters"),
        ("{% set a = 'x' * 10**6 %}{% for _ in range(30) %}{{ a }}{% endfor %}", "characters"),
        ("{{ [range(99999)] * 10**6 }}", "steps"),
        ("{{ range(999) | map('string') | select('in', 'x' * 10**7) }}", "steps"),
        (doubling("'x'", "s.x ~ s.x"), "characters|steps"),
        (doubling("'x' * 10**4", "[s.x, s.x]"), "steps"),
        (doubling("3", "s.x * s.x"), "digits"),
    ],
)
def test_a_template_that_fails_or_passes_a_limit_is_an_error(template, problem):
    with pytest.raises(Refused, match=problem):
        render_jinja(template, {"q": "a", "list": [1]})


def test_a_field_of_a_missing_value_is_missing_too():
    assert render_jinja("{% if user.name %}a{% endif %}{{ user.home.city | default('b') }}", {}) == "b"
