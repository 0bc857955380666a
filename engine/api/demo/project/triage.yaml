# Edit anything here or in triage.py, then: evaltrail run start triage.yaml
name: triage
columns: {text: string, queue: string, language: string, tags: "list[string]"}
sources:
  - {name: tickets, path: tickets.jsonl, key: id}
targets:
  - {name: most-words, kind: python, options: {function: "triage.py:most_words"}}
  - {name: first-word, kind: python, options: {function: "triage.py:first_word"}}
evaluators:
  - {name: routing, kind: classification, inputs: {expected: case.queue}}
gate:
  metrics: {routing.macro_f1: {at_least: 0.8}}
