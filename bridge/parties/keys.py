"""Private keys. They come from an encrypted keystore or the environment, and are never shown."""

import os
import re
import secrets
from pathlib import Path
from typing import TYPE_CHECKING, Any

from claimbook.bridge.abi import to_hex
from claimbook.bridge.parties.documents import create, read_json
from claimbook.bridge.parties.signing import TypedData
from claimbook.ledger.errors import BadInput
from claimbook.ledger.signatures import Signer

if TYPE_CHECKING:
    from eth_account import Account

KEY_VARIABLE = "CLAIMBOOK_KEY"


class Key:
    """A private key, from its 32 bytes or 64 hex digits."""

    def __init__(self, secret: str | bytes) -> None:
        digits = secret.hex() if isinstance(secret, bytes) else secret.strip().removeprefix("0x")
        if not re.fullmatch("[0-9a-fA-F]{64}", digits):
            raise BadInput("that is not a private key: expected 64 hex digits")
        self._secret = bytes.fromhex(digits)
        self.signer = Signer(self._secret)
        """The same key, as the ledger takes it."""
        self.address = self.signer.address

    def __repr__(self) -> str:
        return f"<Key of {self.address}>"

    @classmethod
    def generate(cls) -> "Key":
        """A new key."""
        return cls(secrets.token_bytes(32))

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
            return cls(bytes(_accounts().decrypt(keystore, password)))
        except (ValueError, TypeError, LookupError, AttributeError, NotImplementedError) as error:
            if "MAC mismatch" in str(error):
                raise BadInput(f"the password does not open {path}") from None
            raise BadInput(f"{path} is not a keystore") from None

    def save(self, path: str | Path, password: str) -> None:
        """Write a new keystore file."""
        if not password:
            raise BadInput("a keystore needs a password")
        create({Path(path): _accounts().encrypt(self._secret, password)})

    def sign(self, data: TypedData) -> str:
        """Sign EIP-712 typed data."""
        return to_hex(bytes(_accounts().sign_typed_data(self._secret, full_message=data).signature))

    def sign_transaction(self, transaction: dict[str, Any]) -> bytes:
        """The bytes to broadcast."""
        return bytes(_accounts().sign_transaction(transaction, self._secret).raw_transaction)


def _accounts() -> "type[Account]":
    from eth_account import Account  # it takes longer to load than most commands take to run

    return Account
