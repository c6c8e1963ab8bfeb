"""Budgets, their holds, and the keys that vouch for each decision about them.

`requests` says what can be asked, and `budget_rules`, `hold_rules` and `keys` what the answer is.
`deciding` records answers within a transaction, and `desk` groups many callers into one and gives
each a signed receipt. `model` states the rules again, for `replay`.
"""
