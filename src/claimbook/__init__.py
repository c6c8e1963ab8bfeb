"""Pay AI agents through an on-chain escrow, and keep a book that is provably right.

`__init__.pyi` lists the whole public surface. Each name is loaded when it is first used, so that
a program pays only for what it needs.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
