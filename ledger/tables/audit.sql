-- The deposits in which a payee has been paid. A sync pays for this only when it opens an account.
CREATE INDEX account_by_name ON account (name, fund);

-- The few records of keys, anchor logs and restores, among all the others that have no fund.
CREATE INDEX fundless_by_kind ON record (fund, kind, position) WHERE fund IS NULL;
