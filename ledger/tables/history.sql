CREATE VIEW entry AS
SELECT position, leg, fund, asset, source AS account, 'debit' AS side, amount
FROM movement JOIN fund ON fund.id = movement.fund
UNION ALL
SELECT position, leg, fund, asset, target, 'credit', amount
FROM movement JOIN fund ON fund.id = movement.fund;

-- The few records of keys, anchor logs and restores, among all the others that have no fund.
CREATE INDEX fundless_by_kind ON record (fund, kind, position) WHERE fund IS NULL;
