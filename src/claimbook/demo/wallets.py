"""Wallets for a browser that has none. Only the demo has these routes, and the page knows of none.

They hold the embedded chain's well-known keys, and sign in to the demo as any wallet would.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter
from fastapi.responses import FileResponse, HTMLResponse
from pydantic import Field

from claimbook.bridge.abi import from_hex
from claimbook.bridge.nodes.node import Node
from claimbook.bridge.parties.documents import Address, Document
from claimbook.bridge.parties.keys import Key
from claimbook.bridge.parties.wallet import Wallet
from claimbook.bridge.reads.cut import Missing
from claimbook.service.app import PAGE

_SCRIPT = '<script type="module" src="/demo/wallets.js"></script>'
_Bytes = Annotated[str, Field(pattern="^0x([0-9a-fA-F]{2})*$")]


class _Signing(Document):
    message: _Bytes


class _Sending(Document):
    to: Address
    data: _Bytes


def routes(node: Node, cast: Mapping[str, Key]) -> APIRouter:
    """The page with one more script, which announces a wallet for each role."""
    router = APIRouter(include_in_schema=False)

    def key_of(role: str) -> Key:
        if role not in cast:
            raise Missing("wallet")
        return cast[role]

    @router.get("/")
    def page() -> HTMLResponse:
        text = (PAGE / "index.html").read_text(encoding="utf-8")
        return HTMLResponse(text.replace("</head>", f"{_SCRIPT}</head>"))

    @router.get("/demo/wallets.js")
    def script() -> FileResponse:
        return FileResponse(Path(__file__).with_suffix(".js"))

    @router.get("/demo/wallets")
    def wallets() -> dict[str, object]:
        addresses = {role: key.address for role, key in cast.items()}
        return {"chain": hex(node.chain_id), "cast": addresses}

    @router.post("/demo/wallets/{role}/sign")
    def sign(role: str, form: _Signing) -> str:
        return key_of(role).signer.sign(from_hex(form.message).decode(errors="replace"))

    @router.post("/demo/wallets/{role}/send")
    def send(role: str, form: _Sending) -> str:
        return Wallet(node, key_of(role)).transact(form.to, from_hex(form.data)).transaction_hash

    return router
