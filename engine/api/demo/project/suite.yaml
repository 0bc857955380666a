# Edit anything here, then: evaltrail run start suite.yaml
name: helpdesk
columns: {question: string, plan: string, fact: string, article: string}
sources:
  - {name: questions, path: questions.jsonl, key: id}
targets:
  - name: v1
    kind: python
    options: {function: "bot.py:answer_v1"}
    inputs: {question: case.question}
  - name: v2
    kind: python
    options: {function: "bot.py:answer_v2"}
    inputs: {question: case.question, tier: case.plan}
evaluators:
  - name: fact
    kind: keywords
    inputs: {actual: output.answer, keywords: case.fact}
  - name: article
    kind: exact_match
    inputs: {actual: output.article, expected: case.article}
  - name: style
    kind: python
    options: {function: "checks.py:style"}
    inputs: {actual: output.answer}
    objectives: {words: {at_most: 28}}
gate:
  min_pass_rate: 0.8
