"""Private keys. They come from an encrypted keystore or the environment, and are never shown."""

import os
import re
from pathlib import Path
from typing import Any

from eth_account import Account

from claimbook.bridge.abi import to_hex
from claimbook.bridge.documents import create, read_json
from claimbook.bridge.signing import TypedData
from claimbook.ledger.errors import BadInput
from claimbook.ledger.signatures import Signer

KEY_VARIABLE = "CLAIMBOOK_KEY"
_CURVE_ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141


class Key:
    """A private key, from its 32 bytes or 64 hex digits."""

    def __init__(self, secret: str | bytes) -> None:
        digits = secret.hex() if isinstance(secret, bytes) else secret.strip().removeprefix("0x")
        if not re.fullmatch("[0-9a-fA-F]{64}", digits) or not 0 < int(digits, 16) < _CURVE_ORDER:
            raise BadInput("that is not a private key: expected 64 hex digits")
        self._account = Account.from_key(digits)
        self.address: str = self._account.address.lower()

    def __repr__(self) -> str:
        return f"<Key of {self.address}>"

    @classmethod
    def generate(cls) -> "Key":
        """A new key."""
        return cls(bytes(Account.create().key))

    @classmethod
    def from_environment(cls, variable: str = KEY_VARIABLE) -> "Key":
        """The key in an environment variable."""
        if not os.environ.get(variable):
            raise BadInput(f"there is no key: name a keystore, or set {variable}")
        try:
            return cls(os.environ[variable])
        except BadInput:
            raise BadInput(f"{variable} is not a private key: expected 64 hex digits") from None

    @classmethod
    def from_keystore(cls, path: str | Path, password: str) -> "Key":
        """The key in a keystore file, as geth, Foundry, Ape and `save` write them."""
        keystore = read_json(Path(path))
        try:
            return cls(bytes(Account.decrypt(keystore, password)))
        except (ValueError, TypeError, LookupError, AttributeError, NotImplementedError) as error:
            if "MAC mismatch" in str(error):
                raise BadInput(f"the password does not open {path}") from None
            raise BadInput(f"{path} is not a keystore") from None

    def save(self, path: str | Path, password: str) -> None:
        """Write a new keystore file."""
        if not password:
            raise BadInput("a keystore needs a password")
        create({Path(path): self._account.encrypt(password)})

    @property
    def signer(self) -> Signer:
        """The same key, as the ledger takes it."""
        return Signer(bytes(self._account.key))

    def sign(self, data: TypedData) -> str:
        """Sign EIP-712 typed data."""
        return to_hex(bytes(self._account.sign_typed_data(full_message=data).signature))

    def sign_transaction(self, transaction: dict[str, Any]) -> bytes:
        """The bytes to broadcast."""
        return bytes(self._account.sign_transaction(transaction).raw_transaction)
