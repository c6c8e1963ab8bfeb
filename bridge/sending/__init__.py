"""The sender: one key that hires out of managed deposits, relays signed steps, and keeps time.

`sender` is the front. `hiring`, `relaying` and `keeper` say what may be sent, `outbox` gets it
mined, and `evidence` alone says what became of it.
"""
