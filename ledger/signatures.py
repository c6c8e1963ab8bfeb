"""Signatures over text, as EIP-191 `personal_sign` makes them, so that any wallet can take part."""

from coincurve import PrivateKey, PublicKey
from sha3 import keccak_256

from claimbook.ledger.errors import BadInput


class Signer:
    """A secp256k1 key, known by its Ethereum address. With no secret, it is a new one."""

    def __init__(self, secret: bytes | None = None) -> None:
        try:
            self._key = PrivateKey(secret)
        except ValueError:
            raise BadInput("that is not a private key") from None
        self.address = _address(self._key.public_key)

    def __repr__(self) -> str:
        return f"<Signer {self.address}>"

    def sign(self, message: str) -> str:
        """The signature's `r`, `s` and `v`, in hex."""
        signature = self._key.sign_recoverable(_digest(message), hasher=None)
        return f"0x{signature[:64].hex()}{signature[64] + 27:02x}"


def signer_of(message: str, signature: str) -> str | None:
    """The address that signed a message, or None if that is no signature."""
    return signer_of_digest(_digest(message), signature)


def signer_of_digest(digest: bytes, signature: str) -> str | None:
    """As `signer_of`, for a hash that was made in some other way."""
    try:
        raw = bytes.fromhex(signature.removeprefix("0x"))
        if len(raw) != 65 or raw[64] not in (0, 1, 27, 28):  # hardware wallets give 0 and 1
            return None
        recoverable = raw[:64] + bytes([raw[64] % 27])
        return _address(PublicKey.from_signature_and_message(recoverable, digest, None))
    except ValueError:
        return None


def _digest(message: str) -> bytes:
    text = message.encode()
    digest: bytes = keccak_256(b"\x19Ethereum Signed Message:\n%d%b" % (len(text), text)).digest()
    return digest


def _address(key: PublicKey) -> str:
    return f"0x{keccak_256(key.format(compressed=False)[1:]).hexdigest()[-40:]}"
