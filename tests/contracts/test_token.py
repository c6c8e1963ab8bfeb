"""The test token, through Ape."""


def test_anyone_can_mint(project, accounts):
    deployer, stranger = accounts[0], accounts[1]
    token = project.TestToken.deploy("Test", "TEST", 6, sender=deployer)
    token.mint(stranger, 10**30 + 1, sender=stranger)
    assert token.balanceOf(stranger) == 10**30 + 1
    assert token.decimals() == 6
