CREATE VIEW entry AS
SELECT position, leg, fund, asset, source AS account, 'debit' AS side, amount
FROM movement JOIN fund ON fund.id = movement.fund
UNION ALL
SELECT position, leg, fund, asset, target, 'credit', amount
FROM movement JOIN fund ON fund.id = movement.fund;
