# Edit anything here or in agent.py, then: evaltrail run start agent.yaml
name: orders
columns: {turns: json}
targets:
  - name: agent
    kind: python
    options: {function: "agent.py:reply", spans: true}
    conversation: {turns: case.turns}
cases:
  - name: refund
    values:
      turns:
        - say: My lamp is broken, and I want my money back.
          checks: [keywords: [number]]
        - It is order 1041.
        - say: Please refund it.
          checks: [tool_calls: [{name: refund, arguments: {order: "1041"}}]]
  - name: too-late
    values:
      turns:
        - Hello, this is about order 1043.
        - say: Can I get a refund?
          checks: [keywords: [30 days], {kind: tool_calls, options: {forbidden: [refund]}}]
  - name: corrected-number
    values:
      turns:
        - I have a problem with order 1041.
        - Sorry, I meant order 1042.
        - say: It leaks, so please refund it.
          checks: [keywords: [Done], tool_calls: [{name: refund, arguments: {order: "1042"}}]]
  - name: tracking
    values:
      turns:
        - say: When does order 1044 arrive?
          checks: [keywords: [Friday]]
  - name: carrier-down
    values:
      turns:
        - I am waiting for order 1045.
        - say: Where is it?
          checks: [keywords: [try again later]]
