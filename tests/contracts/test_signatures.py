"""Steps that a party signs and a stranger sends.

The types are written out here and eth-account hashes them, as any wallet would.
"""

import pytest
from eth_abi import encode
from eth_account import Account
from eth_utils import keccak

from claimbook.bridge.abi import from_hex, to_hex
from claimbook.bridge.terms import Consent, Move, State

TYPES = {
    "Deposit": "address token,uint256 amount,bytes32 ref,address signer,uint256 expiry",
    "Appoint": "bytes32 deposit,address manager,uint256 nonce,address signer,uint256 expiry",
    "Withdraw": "bytes32 deposit,uint256 amount,uint256 nonce,address signer,uint256 expiry",
    "Lock": "Terms terms,Job[] jobs,address signer,uint256 expiry",
    "Step": "string step,Terms terms,Move[] moves,address signer,uint256 expiry",
    "Move": "Job job,uint256 amount,bytes32 result",
    "Job": "bytes32 ref,address beneficiary,uint256 amount,uint256 claimBy,bytes32 agreement",
    "Terms": "bytes32 deposit,bytes32 parent,address verifier,uint256 verifierFee,address arbiter,"
    "uint256 disputeFee,uint256 verdictWindow,uint256 disputeWindow,uint256 rulingWindow,"
    "bool silencePays,bool claimOptional",
    "ReceiveWithAuthorization": "address from,address to,uint256 value,uint256 validAfter,"
    "uint256 validBefore,bytes32 nonce",
}
LIFETIME = 600
CURVE_ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141


def signature(key, domain, kind, values):
    types = {}

    def message(kind, value):
        if kind.endswith("[]"):
            return [message(kind[:-2], each) for each in value]
        if kind not in TYPES:
            return value
        fields = [field.split() for field in TYPES[kind].split(",")]
        types[kind] = [{"type": of, "name": name} for of, name in fields]
        return {name: message(of, each) for (of, name), each in zip(fields, value, strict=True)}

    content = message(kind, values)
    return to_hex(bytes(Account.sign_typed_data(key.private_key, domain, types, content).signature))


def domain_of(story, contract, name, version):
    place = {"chainId": story.chain.chain_id, "verifyingContract": contract.address}
    return {"name": name, "version": version} | place


def consent(story, party, kind, *values, key=None, **other_domain):
    domain = domain_of(story, story.escrow, "Claimbook", "1") | other_domain
    last = party.address, story.now + LIFETIME
    return Consent(*last, signature(key or party, domain, kind, (*values, *last)))


def authorization(story, amount, ref, *, token=None, version="2"):
    token, funder, expiry = token or story.token, story.funder, story.now + LIFETIME
    nonce = keccak(encode(["bytes32", "address"], [from_hex(ref), token.address]))
    values = funder.address, story.escrow.address, amount, 0, expiry + 1, nonce
    domain = domain_of(story, token, "USD Coin", version)
    signed = signature(funder, domain, "ReceiveWithAuthorization", values)
    return Consent(funder.address, expiry, signed)


def relay(story, name, *arguments):
    return getattr(story.escrow, name)(*arguments, sender=story.stranger)


def refused(story, name, *arguments):
    """The name of the error, or None."""
    refusal = story.refusal(getattr(story.escrow, name), *arguments, by=story.stranger)
    return refusal and refusal[0]


def signed_verdict(story, verifier=None, **signing):
    """The arguments of a verdict on a new job."""
    verifier = verifier or story.verifier
    terms, job = story.lock(verifier=verifier.address, claim_optional=True)
    moves = [Move(job, 100)]
    return terms, moves, consent(story, verifier, "Step", "verdict", terms, moves, **signing)


@pytest.fixture(params=["plain key", "ERC-1271", "EIP-7702", "EIP-7702 by its code"])
def new_party(request, story, project, accounts):
    """Makes a party of one kind, who holds no ether, and the key that signs for it."""

    def make():
        key = accounts.generate_test_account()
        if request.param == "plain key":
            return key, key
        owner = accounts.generate_test_account()
        wallet = project.OwnedWallet.deploy(owner, sender=story.stranger)
        if request.param == "ERC-1271":
            return wallet, owner
        story.request("anvil_setCode", [key.address, "0xef0100" + wallet.address[2:]])
        return key, key if request.param == "EIP-7702" else owner

    return make


def test_every_step_can_be_signed_and_is_recorded_in_the_signers_name(story, new_party):
    funder, agent, verifier, arbiter = (new_party() for _ in range(4))

    def take(name, party, kind, *arguments, before=(), after=()):
        signed = consent(story, party[0], kind, *before, *arguments, *after, key=party[1])
        receipt = relay(story, name, *arguments, signed)
        logs = [log for log in receipt.logs if log["address"] == story.escrow.address]
        assert {bytes(log["data"][44:64]) for log in logs} == {from_hex(party[0].address)}

    story.token.mint(funder[0], 500, sender=story.stranger)
    approve_as(story, funder[0].address, 500)
    ref = story.ref()
    deposit = story.deposit_id(funder[0], ref)
    take("deposit", funder, "Deposit", story.token.address, 500, ref)
    take("appoint", funder, "Appoint", deposit, story.manager.address, after=[0])
    take("withdraw", funder, "Withdraw", deposit, 61, after=[1])

    judges = {"verifier": verifier[0].address, "arbiter": arbiter[0].address}
    terms = story.terms(disputable=True, deposit=deposit, **judges)
    done, dropped, forgotten = jobs = [story.job(100, agent[0]) for _ in range(3)]
    take("lock", funder, "Lock", terms, jobs)
    take("giveUp", agent, "Step", terms, [Move(dropped)], before=["give up"])
    take("claim", agent, "Step", terms, [Move(done, 90, story.ref())], before=["claim"])
    take("verdict", verifier, "Step", terms, [Move(done, 50)], before=["verdict"])
    take("dispute", agent, "Step", terms, [Move(done)], before=["dispute"])
    take("rule", arbiter, "Step", terms, [Move(done, 80)], before=["rule"])
    story.go_to(forgotten.claim_by + 1)
    take("expire", funder, "Step", terms, [Move(forgotten)], before=["expire"])

    assert story.funds(deposit) == (93, 307, 0, 100)
    held = [story.token.balanceOf(party) for party, _ in (funder, agent, verifier, arbiter)]
    assert held == [307, 80, 3, 10]


def approve_as(story, owner, amount):
    """The one step that is the token's, and that the escrow has no signed form of."""
    data = to_hex(bytes(story.token.approve.encode_input(story.escrow, amount)))
    story.request("anvil_setBalance", [owner, hex(10**18)])
    story.request("anvil_impersonateAccount", [owner])
    call = {"from": owner, "to": story.token.address, "data": data}
    web3 = story.chain.provider.web3
    web3.eth.wait_for_transaction_receipt(story.request("eth_sendTransaction", [call]))
    story.request("anvil_setBalance", [owner, "0x0"])


def test_a_manager_signs_for_a_child(story):
    story.escrow.appoint(story.deposit, story.manager, Consent(), sender=story.funder)
    parent = story.lock()
    terms, jobs = story.terms(parent=parent.id), [story.job(30)]
    signed = consent(story, story.manager, "Lock", terms, jobs)
    relay(story, "lockUnder", *parent, terms, jobs, signed)
    assert story.funds() == (0, 0, 130, 870)


def test_a_signature_works_in_its_last_second_and_its_expiry_cannot_be_moved(story):
    terms, moves, signed = signed_verdict(story)
    story.go_to(signed.expiry)
    assert refused(story, "verdict", terms, moves, signed) is None
    story.wait(1)
    assert refused(story, "verdict", terms, moves, signed) == "SignatureExpired"
    extended = signed._replace(expiry=story.now)
    assert refused(story, "verdict", terms, moves, extended) == "BadSignature"


def test_a_signed_step_covers_its_name_its_terms_and_every_value_and_row(story):
    (terms, job), (_, other) = story.lock_all([story.job(), story.job()])
    first, second = moves = [Move(job, 70, story.ref()), Move(other, 100, story.ref())]
    signed = consent(story, story.agent, "Step", "claim", terms, moves)
    assert refused(story, "claim", terms, moves, signed) is None

    assert refused(story, "giveUp", terms, moves, signed) == "BadSignature"
    assert refused(story, "claim", terms._replace(verifier_fee=1), moves, signed) == "BadSignature"
    for altered in (
        [first._replace(amount=1), second],
        [first._replace(result=story.ref()), second],
        [first._replace(job=other), second],
        [second, first],
        [first],
    ):
        assert refused(story, "claim", terms, altered, signed) == "BadSignature"


def test_a_funders_signatures_cover_every_value(story):
    funder, token, ref, deposit = story.funder, story.token.address, story.ref(), story.deposit
    terms, job, thief = story.terms(), story.job(), story.stranger.address
    for name, arguments, nonce, others in (
        ("deposit", [token, 5, ref], [], [story.odd_token, 6, story.ref()]),
        ("withdraw", [deposit, 5], [0], [story.odd_deposit, 6]),
        ("appoint", [deposit, story.manager.address], [0], [story.odd_deposit, thief]),
        ("lock", [terms, [job]], [], [story.terms(verifier=thief), [job._replace(amount=101)]]),
    ):
        signed = consent(story, funder, name.title(), *arguments, *nonce)
        assert refused(story, name, *arguments, signed) is None
        for at, other in enumerate(others):
            altered = [*arguments[:at], other, *arguments[at + 1 :]]
            assert refused(story, name, *altered, signed) == "BadSignature"


def test_a_signature_for_another_chain_or_escrow_or_by_another_key_is_refused(story):
    for signing in {"chainId": 1}, {"verifyingContract": story.token.address}, {"key": story.agent}:
        assert refused(story, "verdict", *signed_verdict(story, **signing)) == "BadSignature"


def test_a_malformed_or_mirrored_signature_is_refused(story):
    terms, moves, signed = signed_verdict(story)
    good = from_hex(signed.signature)
    mirrored = good[:32] + (CURVE_ORDER - int.from_bytes(good[32:64])).to_bytes(32)
    for bad in b"", bytes(65), good[:-2], good + b"\0", mirrored + bytes([55 - good[64]]):
        consented = signed._replace(signature=to_hex(bad))
        assert refused(story, "verdict", terms, moves, consented) == "BadSignature"


def test_a_good_signature_gives_no_authority_that_its_signer_lacks(story):
    terms, moves, _ = signed_verdict(story)
    signed = consent(story, story.agent, "Step", "verdict", terms, moves)
    assert refused(story, "verdict", terms, moves, signed) == "NothingDone"


def test_one_signature_does_not_serve_two_wallets_of_the_same_owner(story, project):
    owner = story.other_agent
    first, second = (project.OwnedWallet.deploy(owner, sender=owner) for _ in range(2))
    for wallet in first, second:
        story.token.mint(wallet, 5, sender=owner)
        wallet.execute(story.token, story.token.approve.encode_input(story.escrow, 5), sender=owner)

    arguments = story.token.address, 5, story.ref()
    signed = consent(story, first, "Deposit", *arguments, key=owner)
    assert refused(story, "deposit", *arguments, signed) is None
    for other in second, owner:
        borrowed = signed._replace(signer=other.address)
        assert refused(story, "deposit", *arguments, borrowed) == "BadSignature"


def test_a_signed_verdict_pays_once(story):
    arguments = signed_verdict(story)
    relay(story, "verdict", *arguments)
    assert refused(story, "verdict", *arguments) == "NothingDone"


def test_a_signed_withdrawal_works_once(story):
    signed = consent(story, story.funder, "Withdraw", story.deposit, 5, 0)
    assert story.transfers(relay(story, "withdraw", story.deposit, 5, signed)) == [("funder", 5)]
    assert refused(story, "withdraw", story.deposit, 5, signed) == "BadSignature"


@pytest.mark.parametrize("sent", [True, False], ids=["sent", "never sent"])
def test_an_old_signature_cannot_bring_a_removed_manager_back(story, sent):
    arguments = story.deposit, story.manager.address
    signed = consent(story, story.funder, "Appoint", *arguments, 0)
    if sent:
        relay(story, "appoint", *arguments, signed)
    story.escrow.appoint(story.deposit, story.agent, Consent(), sender=story.funder)
    assert refused(story, "appoint", *arguments, signed) == "BadSignature"


def test_a_signed_lock_sent_again_after_the_job_locks_nothing(story):
    allocation = story.lock()
    arguments = allocation.terms, [allocation.job]
    story.give_up(allocation)
    relay(story, "lock", *arguments, consent(story, story.funder, "Lock", *arguments))
    assert (story.state(allocation), story.funds()) == (State.SETTLED, (0, 100, 0, 900))


# ERC-3009


def test_one_authorization_makes_a_deposit_with_no_approval(story):
    story.token.approve(story.escrow, 0, sender=story.funder)
    ref = story.ref()
    signed = authorization(story, 5, ref)
    story.go_to(signed.expiry)
    relay(story, "depositWithAuthorization", story.token, 5, ref, signed)
    assert story.funds(story.deposit_id(story.funder, ref)) == (0, 0, 0, 5)


def test_an_authorization_expires(story):
    ref = story.ref()
    arguments = story.token, 5, ref, authorization(story, 5, ref)
    story.wait(LIFETIME + 1)
    assert refused(story, "depositWithAuthorization", *arguments) == "SignatureExpired"


def test_a_copied_authorization_makes_the_funders_deposit_and_no_other(story):
    ref, token = story.ref(), story.token
    signed = authorization(story, 5, ref)
    for altered in (token, 4, ref), (token, 5, story.ref()):
        assert refused(story, "depositWithAuthorization", *altered, signed) == "BadSignature"
    raw = from_hex(signed.signature)
    nonce = keccak(encode(["bytes32", "address"], [from_hex(ref), token.address]))
    direct = (
        story.funder,
        story.escrow,
        5,
        0,
        signed.expiry + 1,
        nonce,
        raw[64],
        raw[:32],
        raw[32:64],
    )
    refusal = story.refusal(token.receiveWithAuthorization, *direct, by=story.stranger)
    assert refusal == ("BadAuthorization", "the caller is not the payee")

    relay(story, "depositWithAuthorization", token, 5, ref, signed)
    own = story.escrow.depositWithAuthorization(token, 5, ref, signed, sender=story.funder)
    assert own.logs == []
    assert story.funds(story.deposit_id(story.funder, ref)) == (0, 0, 0, 5)


def test_an_authorization_is_for_one_token_and_its_own_domain(story, project):
    other = project.UsdcLike.deploy("USD Coin", "USDC", "1", sender=story.stranger)
    other.mint(story.funder, 5, sender=story.stranger)
    ref = story.ref()
    for signing, expected in (
        ({"token": story.token}, "BadSignature"),
        ({"token": other, "version": "2"}, "BadSignature"),
        ({"token": other, "version": "1"}, None),
    ):
        signed = authorization(story, 5, ref, **signing)
        assert refused(story, "depositWithAuthorization", other, 5, ref, signed) == expected


def test_the_escrow_itself_refuses_an_authorization_that_nobody_signed(story):
    """A token that checks nothing must not be able to deposit in another's name."""
    expiry = story.now + LIFETIME
    for unsigned in Consent(story.funder.address, expiry), Consent(expiry=expiry):
        arguments = story.token, 5, story.ref(), unsigned
        assert refused(story, "depositWithAuthorization", *arguments) == "BadSignature"
